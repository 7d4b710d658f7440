package dev.firn.engine.internal.publish;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.internal.Daemons;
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

  /** Past its budget, a sync waits no longer than this for the broker's next answer. */
  private static final Duration LONGEST_SILENCE = Duration.ofSeconds(5);

  private final Supplier<Optional<PipelineSettings>> settings;
  private final Supplier<Lake> lakes;
  private final PublishingState state;
  private final BooleanSupplier overdue;
  private final Thread thread = Daemons.thread("firn-publish", this::work);
  private Instant began;
  private volatile @Nullable Dispatcher dispatcher;
  private volatile @Nullable FirnException undecided;
  private volatile boolean finishing;
  private volatile boolean closed;

  private Publisher(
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
  public static Publisher start(
      Supplier<Optional<PipelineSettings>> settings, Supplier<Lake> lakes, PublishingState state) {
    Publisher publisher = new Publisher(settings, lakes, state, Instant.now(), () -> false);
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
    BooleanSupplier overdue = after(publish.budget());
    Publisher publisher = new Publisher(() -> Optional.of(settings), lakes, state, began, overdue);
    publisher.finishing = true;
    publisher.thread.start();
    publisher.end(
        () -> stopped.getAsBoolean() || (overdue.getAsBoolean() && publisher.isStalled()));
    if (overdue.getAsBoolean() && state.backlogCommits() > 0 && !stopped.getAsBoolean()) {
      LOG.warn(
          "Publishing to {} did not catch up within publish.budget: {} commits wait for the next"
              + " sync.",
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
    end(after(LAST_WORDS));
  }

  /** Waits for the thread to end by itself, and cancels it once that has been long enough. */
  private void end(BooleanSupplier enough) {
    LockSupport.unpark(thread);
    join(enough);
    closed = true;
    Dispatcher open = dispatcher;
    if (open != null) {
      open.wake();
    }
    join(after(LAST_WORDS));
  }

  private boolean isStalled() {
    Dispatcher open = dispatcher;
    return open != null && open.silence().compareTo(LONGEST_SILENCE) > 0;
  }

  private static BooleanSupplier after(Duration limit) {
    long deadline = System.nanoTime() + limit.toNanos();
    return () -> System.nanoTime() - deadline > 0;
  }

  private void join(BooleanSupplier enough) {
    try {
      while (thread.isAlive() && !enough.getAsBoolean()) {
        thread.join(LOOK.toMillis());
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
    try (Dispatcher open = new Dispatcher(pipeline, lakes, state, began, cancelled, overdue)) {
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
