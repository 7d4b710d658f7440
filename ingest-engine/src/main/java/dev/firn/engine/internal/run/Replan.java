package dev.firn.engine.internal.run;

/**
 * Something has changed under a round, which drops what it has not committed so that a new one can
 * look.
 */
final class Replan extends RuntimeException {
  private static final long serialVersionUID = 1L;

  Replan(String reason) {
    super(reason);
  }
}
