package dev.firn.query;

/**
 * Ends a run on the spot. The writer would outlast an exception, by asking what became of its
 * commit.
 */
final class CutOff extends Error {
  private static final long serialVersionUID = 1L;
}
