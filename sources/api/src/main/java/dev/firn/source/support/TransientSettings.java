package dev.firn.source.support;

import dev.firn.catalog.FirnException;

/**
 * Refuses a setting of the server that a cluster manager may change back by itself. A command fails
 * as for any bad setting, but a service that has got going waits for the change.
 */
public final class TransientSettings {
  /** Marks the failure. */
  private static final class TransientException extends Exception {
    private static final long serialVersionUID = 1L;

    TransientException(String message) {
      super(message);
    }
  }

  private TransientSettings() {}

  public static FirnException refusal(String message) {
    return new FirnException.BadSettings(message, new TransientException(message));
  }

  /** Whether the failure is one of {@link #refusal}. */
  public static boolean isRefusal(FirnException failure) {
    return failure.getCause() instanceof TransientException;
  }
}
