package dev.firn.flink.internal;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.engine.internal.events.JobSettings;
import dev.firn.engine.internal.run.Resources;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.writer.internal.TableRedefinedException;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.flink.runtime.execution.SuppressRestartsException;
import org.apache.flink.util.function.ThrowingRunnable;
import org.apache.iceberg.exceptions.AlreadyExistsException;
import org.jspecify.annotations.Nullable;

/** What one subtask has at hand. The lake is opened when it is first needed. */
final class Workplace implements AutoCloseable {
  private static final int ATTEMPTS = 14;
  private static final int LONGEST_PAUSE_SHIFT = 11;

  private final JobPlan plan;
  private final PipelineSettings settings;
  private final BufferAllocator allocator;
  private @Nullable Lake lake;

  Workplace(JobPlan plan) {
    Resources.requireArrow();
    this.plan = plan;
    this.settings = plan.pipeline().settings();
    this.allocator = new RootAllocator(Resources.OFF_HEAP_BYTES);
  }

  JobPlan plan() {
    return plan;
  }

  PipelineSettings settings() {
    return settings;
  }

  BufferAllocator allocator() {
    return allocator;
  }

  synchronized Lake lake() {
    lake = lake != null ? lake : settings.lake().open();
    return lake;
  }

  /**
   * Whether the source is Kafka, from which the lake alone can go on, rather than the job's own
   * stream.
   */
  boolean hasOffsets() {
    return !(settings.source() instanceof JobSettings);
  }

  /**
   * Runs a step that starts from a fresh load, again if another of the job's subtasks has committed
   * first.
   */
  <T> T racing(Supplier<T> step) {
    for (int attempt = 1; ; attempt++) {
      try {
        return step.get();
      } catch (FirnException.OutsideFailure | TableRedefinedException | AlreadyExistsException e) {
        if (attempt == ATTEMPTS || Thread.currentThread().isInterrupted()) {
          throw e;
        }
      }
      LockSupport.parkNanos(
          ThreadLocalRandom.current()
              .nextLong(1_000_000L << Math.min(attempt + 3, LONGEST_PAUSE_SHIFT)));
    }
  }

  /**
   * Ends the job for what no restart can mend. Not so with a job's own stream, whose only record of
   * how far it has come may go with it.
   */
  <E extends Exception> void failing(ThrowingRunnable<E> step) throws E {
    try {
      step.run();
    } catch (FirnException.NeedsDecision | FirnException.BadSettings e) {
      throw hasOffsets() ? new SuppressRestartsException(e) : e;
    }
  }

  @Override
  public synchronized void close() {
    try (allocator) {
      if (lake != null) {
        lake.close();
      }
    }
  }
}
