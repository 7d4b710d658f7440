package dev.firn.catalog.internal.client;

import java.sql.SQLException;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Lets several threads or processes open a new JDBC catalog at once, such as a service and its
 * standby. Whoever is second at a step of the set-up is refused, and finds it done on the next try.
 */
public final class JdbcSetup {
  /** Two tables and a column. */
  private static final int STEPS = 3;

  private static final Duration BUSY_TIMEOUT = Duration.ofSeconds(30);
  private static final Duration BUSY_PAUSE = Duration.ofMillis(10);

  private JdbcSetup() {}

  /** Runs work that connects to the catalog's database, and again if it has lost such a race. */
  public static <T> T retry(Supplier<T> opening) {
    long began = System.nanoTime();
    int lostSteps = 0;
    while (true) {
      try {
        return opening.get();
      } catch (RuntimeException e) {
        SQLException refusal = findRefusal(e);
        if (refusal == null) {
          throw e;
        } else if (isBusy(refusal)) {
          if (System.nanoTime() - began > BUSY_TIMEOUT.toNanos()) {
            throw e;
          }
          LockSupport.parkNanos(BUSY_PAUSE.toNanos());
        } else if (!mayBeDuplicate(refusal) || ++lostSteps > STEPS) {
          throw e;
        }
      }
    }
  }

  private static @Nullable SQLException findRefusal(Throwable failure) {
    for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
      if (cause instanceof SQLException sql) {
        return sql;
      }
    }
    return null;
  }

  /** SQLite ignores its own busy timeout while it switches a file to write-ahead logging. */
  private static boolean isBusy(SQLException refusal) {
    return String.valueOf(refusal.getMessage()).contains("[SQLITE_BUSY");
  }

  /** Failed connections and logins have other states, and are not repeated. SQLite gives none. */
  private static boolean mayBeDuplicate(SQLException refusal) {
    String state = refusal.getSQLState();
    return state == null || state.startsWith("42") || state.startsWith("23");
  }
}
