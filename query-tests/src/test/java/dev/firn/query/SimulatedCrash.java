package dev.firn.query;

/**
 * Ends a run at once, as a crash would. It is an Error because the writer survives an exception by
 * checking whether its commit landed.
 */
final class SimulatedCrash extends Error {
  private static final long serialVersionUID = 1L;
}
