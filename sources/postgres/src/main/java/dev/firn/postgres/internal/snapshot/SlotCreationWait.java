package dev.firn.postgres.internal.snapshot;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.source.SourceMonitor;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Says what the pipeline's own slot is waiting for, until it is closed. */
final class SlotCreationWait implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(SlotCreationWait.class);
  private static final int SECONDS_UNTIL_LOGGED = 5;

  private final PostgresSession session;
  private final ScheduledExecutorService timer =
      Executors.newSingleThreadScheduledExecutor(
          task -> DaemonThreads.newThread("firn-slot-wait", task));
  private SourceMonitor.@Nullable Wait wait;
  private int seconds;

  /**
   * @param session one that nothing else uses meanwhile
   */
  @SuppressWarnings("FutureReturnValueIgnored") // the task handles its failures
  SlotCreationWait(PostgresSession session) {
    this.session = session;
    timer.scheduleWithFixedDelay(this::explain, 1, 1, TimeUnit.SECONDS);
  }

  @Override
  public synchronized void close() {
    timer.shutdown();
    if (wait != null) {
      wait.close();
    }
  }

  private synchronized void explain() {
    if (timer.isShutdown()) {
      return;
    }
    String reason;
    try {
      reason =
          "Waiting for the transactions that are open in %s to end, in any database, as a new replication slot must. %s"
              .formatted(session.server(), detail())
              .strip();
    } catch (FirnException e) {
      LOG.debug("Could not ask what the slot waits for", e);
      return;
    }
    if (wait == null) {
      wait = session.server().monitor().waiting(reason);
    } else {
      wait.explain(reason);
    }
    if (++seconds == SECONDS_UNTIL_LOGGED) {
      LOG.info("{}", reason);
    }
  }

  private String detail() {
    return session.isStandby()
        ? "A standby learns of that from the primary. If none is open there, run on it: SELECT"
            + " pg_log_standby_snapshot()"
        : new OpenTransactions(session).describeOldest().orElse("");
  }
}
