package dev.firn.engine.internal.publish;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.settings.PublishSettings;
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
public final class Publisher implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Publisher.class);
  private static final Duration LOOK = Duration.ofMillis(50);
  private static final Duration LAST_WORDS = Duration.ofSeconds(3);

  private final Supplier<Optional<PipelineSettings>> settings;
  private final Supplier<Lake> lakes;
  private final Publishing state;
  private final Thread thread = new Thread(this::work, "firn-publish");
  private Instant began;
  private volatile @Nullable Dispatcher dispatcher;
  private volatile @Nullable FirnException undecided;
  private volatile boolean finishing;
  private volatile boolean closed;

  private Publisher(
      Supplier<Optional<PipelineSettings>> settings,
      Supplier<Lake> lakes,
      Publishing state,
      Instant began) {
    this.settings = settings;
    this.lakes = lakes;
    this.state = state;
    this.began = began;
    thread.setDaemon(true);
  }

  /**
   * Publishes until closed, whenever the settings ask for it.
   *
   * @param settings those in force, or none while this process may not publish yet
   */
  public static Publisher start(
      Supplier<Optional<PipelineSettings>> settings, Supplier<Lake> lakes, Publishing state) {
    Publisher publisher = new Publisher(settings, lakes, state, Instant.now());
    publisher.thread.start();
    return publisher;
  }

  /**
   * Publishes what waits, within the budget, and gives up on whatever fails once.
   *
   * @param began when the sync began
   * @throws FirnException.NeedsDecision if a cursor has expired, after the other tables are done
   */
  public static void catchUp(
      PipelineSettings settings,
      Supplier<Lake> lakes,
      Publishing state,
      Instant began,
      BooleanSupplier stopped) {
    PublishSettings publish = settings.publish().orElseThrow();
    long before = state.recordsSent();
    Publisher publisher = new Publisher(() -> Optional.of(settings), lakes, state, began);
    publisher.finishing = true;
    publisher.thread.start();
    boolean done = publisher.endWithin(publish.budget(), stopped);
    if (!done && !stopped.getAsBoolean()) {
      LOG.warn(
          "Publishing to {} did not catch up within publish.budget: {} commits wait for the next"
              + " sync. A commit that was cut short is sent again whole.",
          publish.brokers(),
          state.backlogCommits());
    }
    if (state.recordsSent() > before) {
      LOG.info("Published {} records to {}.", state.recordsSent() - before, publish.brokers());
    }
    FirnException failure = publisher.undecided;
    if (failure != null) {
      throw failure;
    }
  }

  /** Gives the last commits a moment to go out, and stops. */
  @Override
  public void close() {
    finishing = true;
    endWithin(LAST_WORDS, () -> false);
  }

  /** Returns whether the thread ended by itself. */
  private boolean endWithin(Duration limit, BooleanSupplier stopped) {
    LockSupport.unpark(thread);
    boolean done = join(limit, stopped);
    closed = true;
    Dispatcher open = dispatcher;
    if (open != null) {
      open.wake();
    }
    join(LAST_WORDS, () -> false);
    return done;
  }

  private boolean join(Duration limit, BooleanSupplier stopped) {
    long deadline = System.nanoTime() + limit.toNanos();
    try {
      while (thread.isAlive() && deadline - System.nanoTime() > 0 && !stopped.getAsBoolean()) {
        thread.join(LOOK.toMillis());
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
    return !thread.isAlive();
  }

  private void work() {
    boolean last = false;
    while (!last && !closed) {
      last = finishing;
      Instant now = Instant.now();
      Optional<PipelineSettings> pipeline = settings.get();
      if (pipeline.flatMap(PipelineSettings::publish).isPresent()) {
        last = serve(pipeline.get());
      } else if (!last) {
        began = pipeline.isPresent() ? now : began;
        state.reset();
        LockSupport.parkNanos(LOOK.multipliedBy(4).toNanos());
      }
    }
  }

  /** Returns false if the settings have changed, and true if it has finished. */
  private boolean serve(PipelineSettings pipeline) {
    BooleanSupplier cancelled =
        () ->
            closed || !settings.get().flatMap(PipelineSettings::publish).equals(pipeline.publish());
    try (Dispatcher open = new Dispatcher(pipeline, lakes, state, began, cancelled)) {
      dispatcher = open;
      while (!cancelled.getAsBoolean()) {
        boolean last = finishing;
        long next = System.nanoTime() + open.settings().flushInterval().toNanos();
        boolean more = open.pass();
        undecided = open.undecided().orElse(null);
        if (last && !more) {
          return true;
        }
        while (!more && !finishing && next - System.nanoTime() > 0 && !cancelled.getAsBoolean()) {
          LockSupport.parkNanos(Math.min(LOOK.toNanos(), next - System.nanoTime()));
        }
      }
      return false;
    } catch (RuntimeException | Error e) {
      String reason = "Publishing has stopped until Firn starts again: " + e + ".";
      state.failed("", reason);
      LOG.error(reason);
      return true;
    }
  }
}
