package dev.firn.engine;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.catalog.failure.Failures;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.context.PipelineControl;
import dev.firn.engine.context.PipelineHealth.Decision;
import dev.firn.engine.runtime.IngestEngine;
import java.time.Instant;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A pipeline that follows its source in the background. Once it has started, it waits out outages
 * of the source and the lake, and waits for a person at a gap; it ends by itself only on bad
 * settings. While another process runs the pipeline, it waits as a standby. Thread-safe.
 */
public final class RunningPipeline implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(RunningPipeline.class);

  private final PipelineControl control;
  private final CompletableFuture<Void> ended;

  RunningPipeline(IngestEngine engine, String name) {
    control = engine.control();
    ended =
        CompletableFuture.runAsync(
            () -> {
              try {
                engine.run();
              } catch (RuntimeException | Error e) {
                // Logged here, as the application may not check the result until it shuts down.
                LOG.error("The pipeline {} has ended: {}", name, Failures.describe(e));
                throw e;
              }
            },
            task -> {
              Thread thread = new Thread(task, "firn-" + name);
              thread.setDaemon(false);
              thread.start();
            });
  }

  /** The time up to which the lake is known to have every change, once it has caught up. */
  public Optional<Instant> currentAsOf() {
    return control.activity().currentAsOf();
  }

  /** The outage that it is waiting out, or the decision that it waits for, if there is one. */
  public Optional<String> outage() {
    PipelineActivity activity = control.activity();
    return activity.failure().or(() -> activity.health().decision().map(Decision::message));
  }

  /** Completes when it has ended: normally after a stop, or else with the failure. */
  public CompletableFuture<Void> ended() {
    return ended.copy();
  }

  /** Asks it to commit what it has at the next transaction's end, and to end. Does not wait. */
  public void stop() {
    control.stop();
  }

  /**
   * Stops it, and waits until it has ended.
   *
   * @throws dev.firn.catalog.FirnException if it had ended with a failure
   */
  @Override
  public void close() {
    stop();
    try {
      ended.join();
    } catch (CompletionException e) {
      throw ParallelTasks.unchecked(requireNonNull(e.getCause()));
    }
  }
}
