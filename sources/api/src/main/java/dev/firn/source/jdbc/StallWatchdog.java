package dev.firn.source.jdbc;

import dev.firn.catalog.concurrent.DaemonThreads;
import java.time.Duration;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Looks at a {@link WatchedSocket} at intervals, and gives it up when too many looks in a row have
 * found no progress. It counts looks and not time, so a pause of this process costs no connection.
 */
final class StallWatchdog {
  private static final Logger LOG = LoggerFactory.getLogger(StallWatchdog.class);

  private static final int LOOKS_PER_LIMIT = 30;
  private static final int LOOKS_PER_PROBE = 5;
  private static final int LOOKS_BEFORE_PROBING = LOOKS_PER_LIMIT / 3;

  private static final ScheduledThreadPoolExecutor TIMER = newTimer();

  /** The reads of a socket, or its writes. */
  static final class Direction {
    private volatile boolean blocked;
    private volatile boolean tried;
    private volatile boolean moved;
    private int stuckLooks;

    void begin() {
      blocked = true;
    }

    void end(boolean movedBytes) {
      if (movedBytes) {
        moved = true;
      } else {
        tried = true;
      }
      blocked = false;
    }

    /** Returns how many looks in a row have found somebody waiting in vain. */
    private int look(boolean serverWorks) {
      boolean stuck = (blocked || tried) && !moved && !serverWorks;
      tried = false;
      moved = false;
      stuckLooks = stuck ? stuckLooks + 1 : 0;
      return stuckLooks;
    }
  }

  final Direction reads = new Direction();
  final Direction writes = new Direction();

  private final WatchedSocket socket;
  private final Duration limit;
  private final AtomicBoolean serverWorks = new AtomicBoolean();
  private volatile @Nullable BooleanSupplier probe;
  private volatile Runnable onStall = () -> {};

  StallWatchdog(WatchedSocket socket, Duration limit) {
    this.socket = socket;
    this.limit = limit;
  }

  void setProbe(BooleanSupplier isWorking) {
    probe = isWorking;
  }

  void onStall(Runnable action) {
    onStall = action;
  }

  /** Watches until the socket is closed. */
  @SuppressWarnings("FutureReturnValueIgnored") // a look schedules the next
  void start() {
    TIMER.schedule(this::look, limit.toNanos() / LOOKS_PER_LIMIT, TimeUnit.NANOSECONDS);
  }

  private void look() {
    if (socket.isClosed()) {
      return;
    }
    boolean works = serverWorks.getAndSet(false);
    int stuck = Math.max(reads.look(works), writes.look(works));
    if (stuck >= LOOKS_PER_LIMIT) {
      DaemonThreads.newThread("firn-stall", this::giveUp).start();
      return;
    }
    BooleanSupplier isWorking = probe;
    if (isWorking != null && stuck >= LOOKS_BEFORE_PROBING && stuck % LOOKS_PER_PROBE == 0) {
      DaemonThreads.newThread("firn-probe", () -> ask(isWorking)).start();
    }
    start();
  }

  private void ask(BooleanSupplier isWorking) {
    try {
      if (isWorking.getAsBoolean()) {
        serverWorks.set(true);
      }
    } catch (RuntimeException e) {
      LOG.debug("Could not ask the server about a silent connection", e);
    }
  }

  private void giveUp() {
    try {
      onStall.run();
    } finally {
      socket.giveUp("no progress for " + limit.toSeconds() + " s");
    }
  }

  /** Its thread ends while no socket is open, so that it keeps no class loader alive. */
  private static ScheduledThreadPoolExecutor newTimer() {
    ScheduledThreadPoolExecutor timer =
        new ScheduledThreadPoolExecutor(1, task -> DaemonThreads.newThread("firn-watchdog", task));
    timer.setKeepAliveTime(10, TimeUnit.SECONDS);
    timer.allowCoreThreadTimeOut(true);
    return timer;
  }
}
