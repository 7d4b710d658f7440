package dev.firn.source.support;

import dev.firn.catalog.FirnException;

/** What every source says when another command has its lock. */
public final class LockFailures {
  private LockFailures() {}

  /** Takes the holder in words, such as "another command". */
  public static FirnException alreadyLocked(String pipeline, String holder) {
    return new FirnException.OutsideFailure(
        "The pipeline %s is already being written by %s. This command changed nothing. Wait for that one, or stop it."
            .formatted(pipeline, holder));
  }
}
