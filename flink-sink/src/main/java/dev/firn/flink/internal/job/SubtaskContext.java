package dev.firn.flink.internal.job;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.events.FlinkSourceSettings;
import dev.firn.source.table.TableName;
import dev.firn.writer.spec.TableRedefinedException;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.flink.runtime.execution.SuppressRestartsException;
import org.apache.flink.util.function.ThrowingRunnable;
import org.apache.iceberg.exceptions.AlreadyExistsException;
import org.jspecify.annotations.Nullable;

/** The settings, memory and lake of one subtask. The lake is opened when it is first needed. */
public final class SubtaskContext implements AutoCloseable {
  private static final int MAX_ATTEMPTS = 14;
  private static final int MAX_BACKOFF_SHIFT = 11;

  private final JobPlan plan;
  private final PipelineSettings settings;
  private final BufferAllocator allocator;
  private @Nullable Lake lake;

  public SubtaskContext(JobPlan plan) {
    PipelineContext.requireArrowAccess();
    this.plan = plan;
    this.settings = plan.pipeline().settings();
    this.allocator = new RootAllocator(PipelineContext.MAX_OFF_HEAP_BYTES);
  }

  public JobPlan plan() {
    return plan;
  }

  public PipelineSettings settings() {
    return settings;
  }

  public String pipeline() {
    return settings.name();
  }

  public LakeTableResolver tables() {
    return new LakeTableResolver(lake(), settings);
  }

  /** Empty if the lake lacks the table, or no rule matches it. */
  public Optional<LakeTable> findTable(TableName name) {
    return settings.ruleFor(name).flatMap(rule -> tables().find(name, rule));
  }

  public BufferAllocator allocator() {
    return allocator;
  }

  public synchronized Lake lake() {
    lake = lake != null ? lake : settings.lake().open();
    return lake;
  }

  /**
   * Whether the source is Kafka, from which the lake alone can go on, rather than the job's own
   * stream.
   */
  public boolean hasOffsets() {
    return !(settings.source() instanceof FlinkSourceSettings);
  }

  /**
   * Runs a step that loads a table and commits to it, and repeats it if another subtask committed
   * first.
   */
  <T> T getRetryingOnConflict(Supplier<T> step) {
    for (int attempt = 1; ; attempt++) {
      try {
        return step.get();
      } catch (FirnException.OutsideFailure | TableRedefinedException | AlreadyExistsException e) {
        if (attempt == MAX_ATTEMPTS || Thread.currentThread().isInterrupted()) {
          throw e;
        }
      }
      LockSupport.parkNanos(
          ThreadLocalRandom.current()
              .nextLong(1_000_000L << Math.min(attempt + 3, MAX_BACKOFF_SHIFT)));
    }
  }

  /** The same for a step without a result. */
  public void retryOnConflict(Runnable step) {
    getRetryingOnConflict(
        () -> {
          step.run();
          return true;
        });
  }

  /**
   * Runs a step, and keeps Flink from restarting the job after an error that no restart can mend. A
   * job with its own stream may restart, because ending it could delete the checkpoint that is the
   * only record of its progress.
   */
  public <E extends Exception> void failJobOnFatalError(ThrowingRunnable<E> step) throws E {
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
