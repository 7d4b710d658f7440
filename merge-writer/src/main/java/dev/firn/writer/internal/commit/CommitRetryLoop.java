package dev.firn.writer.internal.commit;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;

/**
 * The place where a commit of rows or files is retried. An attempt that the catalog refuses,
 * because another writer committed first, is made again after a random pause that doubles each
 * time. An attempt whose outcome is unknown is never repeated, since it may have been committed.
 */
public final class CommitRetryLoop {
  private static final int MAX_ATTEMPTS = 12;

  /** Loads the table again and tries to commit. Returns false if the catalog refused. */
  public interface Attempt {
    boolean run() throws UnknownOutcomeException;
  }

  /** The catalog neither confirmed nor refused a commit. */
  public static final class UnknownOutcomeException extends Exception {
    private static final long serialVersionUID = 1L;

    UnknownOutcomeException(Throwable cause) {
      super(cause);
    }
  }

  private CommitRetryLoop() {}

  public static void run(String table, Attempt commit) {
    for (int attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
      try {
        if (commit.run()) {
          return;
        }
      } catch (UnknownOutcomeException e) {
        throw unconfirmed(table, e);
      }
      LockSupport.parkNanos(ThreadLocalRandom.current().nextLong(1_000_000L << attempt));
    }
    throw new FirnException.OutsideFailure(
        "Other writers got in first at each of %d attempts to commit to %s. Nothing is lost; try again."
            .formatted(MAX_ATTEMPTS, table));
  }

  static FirnException unconfirmed(String table, UnknownOutcomeException failure) {
    if (failure.getCause() instanceof FirnException.BadSettings refusal) {
      return refusal;
    }
    return new FirnException.OutsideFailure(
        "The catalog did not confirm a commit to %s: %s. Nothing is lost: the next run finds out whether it landed."
            .formatted(table, Failures.describe(failure)),
        failure);
  }
}
