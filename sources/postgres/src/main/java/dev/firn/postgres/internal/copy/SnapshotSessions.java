package dev.firn.postgres.internal.copy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.postgres.internal.catalog.TableLocks;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.PostgresSql;
import dev.firn.postgres.internal.snapshot.ExportedSnapshot;
import dev.firn.source.SnapshotUnavailableException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The connections that read in one snapshot. Thread-safe.
 *
 * <p>Reading a table locks it against DDL, and all of the application's statements queue behind DDL
 * that waits. So a timer looks for such DDL, and ends the connection that it waits for. Cancelling
 * the statement would not do: a backend that is blocked in sending rows ignores that. The exporting
 * connection locks no table, so the snapshot itself lives on. Only an index build waits for that
 * too, and {@link DdlWaits#mustEndSnapshot} says when it ends.
 */
final class SnapshotSessions implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(SnapshotSessions.class);

  /** Well within {@code deadlock_timeout}, so that DDL never fails for a deadlock with a read. */
  private static final long WATCH_MILLIS = 250;

  private record Reader(PostgresSession session, long pid) {}

  /** One transaction of a reader. */
  private static final class Use {
    private final Reader reader;
    private final Thread thread = Thread.currentThread();
    private final long started = System.nanoTime();
    private volatile boolean gaveWay;

    Use(Reader reader) {
      this.reader = reader;
    }
  }

  private final ExportedSnapshot snapshot;
  private final Deque<Reader> idle = new ArrayDeque<>();
  private final Set<Use> busy = new HashSet<>();
  private final ScheduledExecutorService timer =
      Executors.newSingleThreadScheduledExecutor(
          task -> DaemonThreads.newThread("firn-ddl-watch", task));
  private boolean closed;
  private volatile boolean resumable;
  private volatile boolean endedForDdl;

  /** Only the timer's thread uses these. */
  private @Nullable PostgresSession watcher;

  private boolean hasWarned;

  @SuppressWarnings("FutureReturnValueIgnored") // the task handles its failures
  SnapshotSessions(ExportedSnapshot snapshot) {
    this.snapshot = snapshot;
    timer.scheduleWithFixedDelay(this::watch, WATCH_MILLIS, WATCH_MILLIS, TimeUnit.MILLISECONDS);
  }

  /**
   * Does some work in a transaction of its own, so that no lock outlasts it. Returns nothing if it
   * had to give way to DDL.
   *
   * @param failures makes what to throw for a statement of the work that fails
   */
  <T> Optional<T> tryRun(
      Duration lockTimeout,
      Function<PostgresSession, T> work,
      Function<FirnException, RuntimeException> failures) {
    Use use = borrow();
    PostgresSession session = use.reader.session;
    Optional<T> result = Optional.empty();
    boolean begun = false;
    boolean reusable = false;
    try {
      session.execute(
          "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT %s; %s"
              .formatted(PostgresSql.literal(snapshot.name()), TableLocks.timeoutSql(lockTimeout)));
      begun = true;
      result = Optional.of(work.apply(session));
      session.execute("COMMIT");
      reusable = true;
      return result;
    } catch (FirnException e) {
      if (use.gaveWay) {
        return result;
      }
      requireNotEndedForDdl();
      giveBack(use, false);
      throw begun ? failures.apply(e) : e;
    } finally {
      giveBack(use, reusable);
    }
  }

  void setResumable(boolean resumable) {
    this.resumable = resumable;
  }

  /** Whether the calling thread's work has lost its connection. */
  synchronized boolean isCancelled() {
    return closed
        || busy.stream().anyMatch(use -> use.gaveWay && use.thread.equals(Thread.currentThread()));
  }

  @Override
  public synchronized void close() {
    if (closed) {
      return;
    }
    closed = true;
    busy.forEach(use -> use.reader.session.abort());
    idle.forEach(reader -> reader.session.close());
    idle.clear();
    snapshot.session().close();
    timer.execute(this::closeWatcher);
    timer.shutdown();
  }

  private void requireNotEndedForDdl() {
    if (endedForDdl) {
      throw new SnapshotUnavailableException(
          "Its snapshot has given way to a concurrent index build, and it needs a new one.");
    }
  }

  private Use borrow() {
    requireNotEndedForDdl();
    Reader reader;
    synchronized (this) {
      reader = idle.poll();
    }
    if (reader == null) {
      PostgresSession session = snapshot.session().server().open();
      reader = new Reader(session, session.pid());
    }
    synchronized (this) {
      if (closed) {
        reader.session.close();
        requireNotEndedForDdl();
        throw new FirnException.OutsideFailure("The copy was stopped.");
      }
      Use use = new Use(reader);
      busy.add(use);
      return use;
    }
  }

  private synchronized void giveBack(Use use, boolean reusable) {
    if (!busy.remove(use)) {
      return;
    }
    if (reusable && !closed && !use.gaveWay) {
      idle.push(use.reader);
    } else {
      use.reader.session.abort();
    }
  }

  private void watch() {
    List<Use> uses;
    synchronized (this) {
      long begunBy = System.nanoTime() - TimeUnit.MILLISECONDS.toNanos(WATCH_MILLIS) / 2;
      uses = busy.stream().filter(use -> use.started - begunBy < 0 && !use.gaveWay).toList();
    }
    long exporter = snapshot.session().pid();
    List<Long> pids = new ArrayList<>(List.of(exporter));
    uses.forEach(use -> pids.add(use.reader.pid));
    try {
      if (watcher == null) {
        watcher = snapshot.session().server().open();
      }
      List<Long> blockers = DdlWaits.blockersAmong(watcher, pids);
      if (blockers.contains(exporter) && DdlWaits.mustEndSnapshot(watcher, exporter, resumable)) {
        endForDdl(watcher);
        return;
      }
      for (Use use : uses) {
        if (blockers.contains(use.reader.pid) && markGivingWay(use)) {
          terminate(watcher, use.reader);
        }
      }
    } catch (FirnException e) {
      closeWatcher();
      if (!hasWarned && !timer.isShutdown()) {
        hasWarned = true;
        LOG.warn("Cannot see whether DDL waits for a copy. {}", e.getMessage());
      }
    }
  }

  private void endForDdl(PostgresSession watcher) {
    endedForDdl = true;
    List<Use> uses;
    synchronized (this) {
      uses = List.copyOf(busy);
    }
    try {
      for (Use use : uses) {
        if (markGivingWay(use)) {
          terminate(watcher, use.reader);
        }
      }
    } finally {
      close();
    }
  }

  /** False if the transaction has ended meanwhile, and its connection may serve another. */
  private synchronized boolean markGivingWay(Use use) {
    use.gaveWay = busy.contains(use);
    return use.gaveWay;
  }

  /** A backend that is sorting would not notice that its socket is closed. */
  private static void terminate(PostgresSession watcher, Reader reader) {
    try {
      watcher.execute("SELECT pg_terminate_backend(%s)".formatted(reader.pid));
    } finally {
      reader.session.abort();
    }
  }

  private void closeWatcher() {
    if (watcher != null) {
      watcher.close();
      watcher = null;
    }
  }
}
