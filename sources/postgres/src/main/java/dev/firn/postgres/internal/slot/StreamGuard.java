package dev.firn.postgres.internal.slot;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.source.SourceMonitor;
import java.time.Duration;
import java.util.Comparator;
import java.util.Optional;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Watches the server while a stream is open, for what the replication connection does not show.
 *
 * <p>A fast shutdown ends ordinary connections at once, but waits until each walsender has sent all
 * of the log, which a slow lake can put off for any time. So a thread pings the source's ordinary
 * session, and drops the other connections when that has ended.
 */
public final class StreamGuard implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(StreamGuard.class);

  private static final Duration PING_INTERVAL = Duration.ofSeconds(1);
  private static final int LOOKS_PER_STALL_LIMIT = 30;

  /** One look may catch a healthy standby in the moment that it takes to answer. */
  private static final int LOOKS_BEFORE_REPORTING = 2;

  private final PostgresSession session;
  private final ReplicationSlot slot;
  private final long lookNanos;
  private final CountDownLatch closed = new CountDownLatch(1);
  private long lastLook = System.nanoTime();
  private long lastProgress;
  private int heldLooks;
  private SourceMonitor.@Nullable Wait wait;

  public StreamGuard(PostgresSession session, ReplicationSlot slot, long progress) {
    this.session = session;
    this.slot = slot;
    this.lastProgress = progress;
    this.lookNanos = session.server().stallLimit().toNanos() / LOOKS_PER_STALL_LIMIT;
  }

  public void start() {
    DaemonThreads.newThread("firn-ping", this::pingUntilClosed).start();
  }

  /**
   * Looks at the server if that is due. It is called all the time by the stream's thread.
   *
   * @param progress a number that grows whenever the stream reads something
   * @param bounded whether somebody waits for the stream to reach a position. Such a stream fails
   *     if it is held back for long; any other says why it waits, and goes on waiting
   */
  public void poll(long progress, boolean bounded) {
    if (System.nanoTime() - lastLook < lookNanos) {
      return;
    }
    requireHarmless();
    Optional<String> held = progress == lastProgress ? lookAtSender() : Optional.empty();
    lastProgress = progress;
    lastLook = System.nanoTime();
    heldLooks = held.isPresent() ? heldLooks + 1 : 0;
    if (held.isEmpty()) {
      endWait();
    } else if (bounded && heldLooks >= LOOKS_PER_STALL_LIMIT) {
      throw new FirnException.OutsideFailure(held.get() + " Nothing is lost.");
    } else if (wait != null) {
      wait.explain(held.get());
    } else if (heldLooks >= LOOKS_BEFORE_REPORTING) {
      LOG.warn(held.get());
      wait = session.server().monitor().waiting(held.get());
    }
  }

  /** Fails if the server could take an acknowledgement for a synchronous standby's. */
  public void requireHarmless() {
    SynchronousStandbyNames.requireNoMatch(session);
  }

  @Override
  public void close() {
    closed.countDown();
    endWait();
  }

  /** Returns why the server holds the stream back, if it does. */
  private Optional<String> lookAtSender() {
    ReplicationSlot.SenderActivity sender = slot.senderActivity();
    if (sender == ReplicationSlot.SenderActivity.DECODING) {
      // It may read for a long time without anything to send, which is not a stall.
      session.server().monitor().progressed();
    }
    if (sender != ReplicationSlot.SenderActivity.AWAITING_STANDBY) {
      return Optional.empty();
    }
    return slot.awaitedStandbys().stream()
        .min(Comparator.comparingLong(AwaitedStandby::received))
        .map(AwaitedStandby::describeWait);
  }

  void endWait() {
    if (wait != null) {
      wait.close();
      wait = null;
    }
  }

  private void pingUntilClosed() {
    try {
      while (!closed.await(PING_INTERVAL.toMillis(), TimeUnit.MILLISECONDS)) {
        ping();
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private void ping() {
    try {
      // An empty statement is not logged, and is harmless inside any transaction.
      session.execute("");
    } catch (FirnException e) {
      if (session.isClosed()) {
        session.server().giveUp(String.valueOf(e.getMessage()));
      }
    }
  }
}
