package dev.firn.source.support;

import dev.firn.catalog.FirnException;
import java.util.Optional;

/** What every source says when another command has its lock. */
public final class LockFailures {
  /** Marks the failure, so that a service can wait instead. Its message is the holder. */
  private static final class LockHeldException extends Exception {
    private static final long serialVersionUID = 1L;

    LockHeldException(String holder) {
      super(holder);
    }
  }

  private LockFailures() {}

  /**
   * Takes the holder in words, such as "another command". A frozen one can be replaced only if they
   * have the form "firn pid N on HOST, and so on", of which all after N is optional.
   */
  public static FirnException alreadyLocked(String pipeline, String holder) {
    return new FirnException.OutsideFailure(
        "The pipeline %s is already being written by %s. This command changed nothing. Wait for that one, or stop it."
            .formatted(pipeline, holder),
        new LockHeldException(holder));
  }

  /** Who has the lock, if the failure is one of {@link #alreadyLocked}. */
  public static Optional<String> holder(FirnException failure) {
    return failure.getCause() instanceof LockHeldException held
        ? Optional.ofNullable(held.getMessage())
        : Optional.empty();
  }
}
