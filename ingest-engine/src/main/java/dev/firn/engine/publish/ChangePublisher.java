package dev.firn.engine.publish;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.config.PublishSettings;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Publishes on a thread of its own, with a lake of its own. Ingestion never waits for it: the lake
 * is the queue between them.
 */
public final class ChangePublisher implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(ChangePublisher.class);
  private static final Duration POLL_INTERVAL = Duration.ofMillis(50);
  private static final Duration CLOSE_TIMEOUT = Duration.ofSeconds(3);

  /** Past its budget, a sync waits no longer than this for the broker's next answer. */
  private static final Duration MAX_BROKER_SILENCE = Duration.ofSeconds(5);

  private final Supplier<Optional<PipelineSettings>> settings;
  private final Supplier<Lake> lakes;
  private final PublishingState state;
  private final BooleanSupplier overdue;
  private final Thread thread = DaemonThreads.newThread("firn-publish", this::work);
  private Instant began;
  private volatile @Nullable PublishDispatcher dispatcher;
  private volatile @Nullable FirnException permanentFailure;
  private volatile boolean finishing;
  private volatile boolean closed;

  private ChangePublisher(
      Supplier<Optional<PipelineSettings>> settings,
      Supplier<Lake> lakes,
      PublishingState state,
      Instant began,
      BooleanSupplier overdue) {
    this.overdue = overdue;
    this.settings = settings;
    this.lakes = lakes;
    this.state = state;
    this.began = began;
  }

  /**
   * Publishes until closed, whenever the settings ask for it.
   *
   * @param settings those in force, or none while this process may not publish yet
   */
  public static ChangePublisher start(
      Supplier<Optional<PipelineSettings>> settings, Supplier<Lake> lakes, PublishingState state) {
    ChangePublisher publisher =
        new ChangePublisher(settings, lakes, state, Instant.now(), () -> false);
    publisher.thread.start();
    return publisher;
  }

  /**
   * Publishes what waits, and gives up on whatever fails once. The budget ends it only between two
   * commits, and after at least one: a commit that is cut short is sent again whole, so a large one
   * would never be finished.
   *
   * @param began when the sync began
   * @throws FirnException.NeedsDecision if a cursor has expired, after the other tables are done
   */
  public static void catchUp(
      PipelineSettings settings,
      Supplier<Lake> lakes,
      PublishingState state,
      Instant began,
      BooleanSupplier stopped) {
    PublishSettings publish = settings.publish().orElseThrow();
    long before = state.recordsSent();
    BooleanSupplier overdue = deadlineAfter(publish.budget());
    ChangePublisher publisher =
        new ChangePublisher(() -> Optional.of(settings), lakes, state, began, overdue);
    publisher.finishing = true;
    publisher.thread.start();
    publisher.awaitOrCancel(
        () -> stopped.getAsBoolean() || (overdue.getAsBoolean() && publisher.isStalled()));
    if (overdue.getAsBoolean() && state.backlogCommits() > 0 && !stopped.getAsBoolean()) {
      LOG.warn(
          "Publishing to {} did not catch up within publish.budget: {} commits wait for the next"
              + " sync.",
          publish.destination(),
          state.backlogCommits());
    }
    if (state.recordsSent() > before) {
      LOG.info("Published {} records to {}.", state.recordsSent() - before, publish.destination());
    }
    FirnException failure = publisher.permanentFailure;
    if (failure != null) {
      throw failure;
    }
  }

  /** Gives the last commits a moment to go out, and stops. */
  @Override
  public void close() {
    finishing = true;
    awaitOrCancel(deadlineAfter(CLOSE_TIMEOUT));
  }

  /**
   * Waits for the thread to end by itself, and cancels it once the condition says to stop waiting.
   */
  private void awaitOrCancel(BooleanSupplier enough) {
    LockSupport.unpark(thread);
    join(enough);
    closed = true;
    PublishDispatcher open = dispatcher;
    if (open != null) {
      open.wake();
    }
    join(deadlineAfter(CLOSE_TIMEOUT));
  }

  private boolean isStalled() {
    PublishDispatcher open = dispatcher;
    return open != null && open.brokerSilence().compareTo(MAX_BROKER_SILENCE) > 0;
  }

  private static BooleanSupplier deadlineAfter(Duration limit) {
    long deadline = System.nanoTime() + limit.toNanos();
    return () -> System.nanoTime() - deadline > 0;
  }

  private void join(BooleanSupplier enough) {
    try {
      while (thread.isAlive() && !enough.getAsBoolean()) {
        thread.join(POLL_INTERVAL.toMillis());
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private void work() {
    boolean last = false;
    while (!last && !closed) {
      last = finishing;
      Instant now = Instant.now();
      Optional<PipelineSettings> pipeline = settings.get();
      if (pipeline.flatMap(PipelineSettings::publish).isPresent()) {
        last = publishWith(pipeline.get());
      } else if (!last) {
        began = pipeline.isPresent() ? now : began;
        state.reset();
        LockSupport.parkNanos(POLL_INTERVAL.multipliedBy(4).toNanos());
      }
    }
  }

  /** Returns false if the settings have changed, and true if it has finished. */
  private boolean publishWith(PipelineSettings pipeline) {
    BooleanSupplier cancelled =
        () ->
            closed || !settings.get().flatMap(PipelineSettings::publish).equals(pipeline.publish());
    try (PublishDispatcher open =
        new PublishDispatcher(pipeline, lakes, state, began, cancelled, overdue)) {
      dispatcher = open;
      while (!cancelled.getAsBoolean()) {
        boolean last = finishing;
        long next = System.nanoTime() + open.settings().flushInterval().toNanos();
        boolean more = open.publishOnce();
        permanentFailure = open.permanentFailure().orElse(null);
        if (last && !more) {
          return true;
        }
        while (!more && !finishing && next - System.nanoTime() > 0 && !cancelled.getAsBoolean()) {
          LockSupport.parkNanos(Math.min(POLL_INTERVAL.toNanos(), next - System.nanoTime()));
        }
      }
      return false;
    } catch (RuntimeException | Error e) {
      String reason = "Publishing has stopped until Firn starts again: " + e + ".";
      state.recordFailure("", reason);
      LOG.error(reason);
      return true;
    }
  }
}
