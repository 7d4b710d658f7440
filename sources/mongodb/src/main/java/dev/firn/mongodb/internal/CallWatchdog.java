package dev.firn.mongodb.internal;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.source.support.Timeouts;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Gives up a call of the driver that makes no progress. The driver's own read timeout would also
 * end a scan that is only slow, and nothing else reaches its sockets. So calls run on other
 * threads, and one that is given up is left behind until its socket fails. Thread-safe.
 */
final class CallWatchdog {
  private static final Logger LOG = LoggerFactory.getLogger(CallWatchdog.class);
  private static final int LOOKS_PER_LIMIT = 6;
  private static final Duration CLOSE_TIMEOUT = Duration.ofSeconds(1);

  private final MongoSettings settings;

  /** Its threads end by themselves, so it needs no closing. */
  private final Executor threads =
      new ThreadPoolExecutor(
          0,
          Integer.MAX_VALUE,
          5,
          TimeUnit.SECONDS,
          new SynchronousQueue<>(),
          task -> DaemonThreads.newThread("firn-mongodb", task));

  CallWatchdog(MongoSettings settings) {
    this.settings = settings;
  }

  /**
   * Returns the call's result, or throws its exception.
   *
   * @param isAlive asks the server whether it is still at work on a call that takes long
   */
  <T extends @Nullable Object> T await(Supplier<T> call, BooleanSupplier isAlive) {
    Future<T> result = CompletableFuture.supplyAsync(call, threads);
    CompletableFuture<Boolean> probe = CompletableFuture.completedFuture(false);
    int silentLooks = 0;
    while (true) {
      try {
        return result.get(Timeouts.stall().toNanos() / LOOKS_PER_LIMIT, TimeUnit.NANOSECONDS);
      } catch (ExecutionException e) {
        throw ParallelTasks.unchecked(requireNonNull(e.getCause()));
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new FirnException.OutsideFailure("Reading from MongoDB was interrupted.", e);
      } catch (TimeoutException e) {
        boolean answered = probe.isDone();
        silentLooks = answered && probe.join() ? 0 : silentLooks + 1;
        if (silentLooks == LOOKS_PER_LIMIT) {
          throw new FirnException.OutsideFailure(
              "Lost MongoDB at %s: no progress for %d s. Nothing is lost; try again."
                  .formatted(settings, Timeouts.stall().toSeconds()),
              e);
        }
        if (answered) {
          probe =
              CompletableFuture.supplyAsync(isAlive::getAsBoolean, threads)
                  .exceptionally(failure -> false);
        }
      }
    }
  }

  /** Closing tells the server, so it is awaited only for a moment. */
  void close(Runnable closing) {
    try {
      CompletableFuture.runAsync(closing, threads)
          .get(CLOSE_TIMEOUT.toNanos(), TimeUnit.NANOSECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    } catch (ExecutionException | TimeoutException e) {
      LOG.debug("The server was not told of a close", e);
    }
  }
}
