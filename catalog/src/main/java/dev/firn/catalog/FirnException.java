package dev.firn.catalog;

import org.jspecify.annotations.Nullable;

/**
 * A failure that Firn can explain. The type says who must act; the message says what happened, what
 * was left alone and what to do.
 */
public abstract sealed class FirnException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  private FirnException(String message, @Nullable Throwable cause) {
    super(message, cause);
  }

  /** The database, the lake or the machine failed. A retry may help. */
  public static final class OutsideFailure extends FirnException {
    private static final long serialVersionUID = 1L;

    public OutsideFailure(String message) {
      super(message, null);
    }

    public OutsideFailure(String message, @Nullable Throwable cause) {
      super(message, cause);
    }
  }

  /** A setting is wrong, in the pipeline file or in the source. A retry will fail the same way. */
  public static final class BadSettings extends FirnException {
    private static final long serialVersionUID = 1L;

    public BadSettings(String message) {
      super(message, null);
    }

    public BadSettings(String message, Throwable cause) {
      super(message, cause);
    }
  }

  /** Going on could lose or misstate data, so a person must decide. */
  public static final class NeedsDecision extends FirnException {
    private static final long serialVersionUID = 1L;

    public NeedsDecision(String message) {
      super(message, null);
    }
  }
}
