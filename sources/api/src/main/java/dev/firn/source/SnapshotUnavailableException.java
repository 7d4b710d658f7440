package dev.firn.source;

/**
 * The source cannot take a snapshot just now without a long wait. The tables that need one wait,
 * the others go on, and the engine asks again.
 */
public final class SnapshotUnavailableException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  /** Takes whole sentences that say what the snapshot waits for, and what a person can do. */
  public SnapshotUnavailableException(String reason) {
    super(reason);
  }
}
