package dev.firn.engine.context;

/**
 * Something has changed under a round, which drops what it has not committed so that a new one can
 * look.
 */
public final class Replan extends RuntimeException {
  private static final long serialVersionUID = 1L;

  public Replan(String reason) {
    super(reason);
  }
}
