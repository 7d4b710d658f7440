package dev.firn.engine.internal.job;

import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.engine.context.CycleResult;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.plan.LakeTable;
import dev.firn.source.table.SourceTable;
import java.util.Optional;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Work on a table of the lake that needs no source and keeps the table's position, such as a
 * rewrite, a scan or a purge. The table is planned anew after it.
 */
public final class LakeJob implements TableJob {
  private final PipelineContext context;
  private final LakeTable target;
  private final Consumer<PipelineContext> work;
  private volatile @Nullable Throwable failure;
  private volatile boolean cancelled;
  private volatile boolean ended;

  /** The work must end soon after {@link PipelineContext#isCancelled} of the context it gets. */
  public LakeJob(PipelineContext context, LakeTable target, Consumer<PipelineContext> work) {
    this.context = context;
    this.target = target;
    this.work = work;
  }

  @Override
  public LakeTable target() {
    return target;
  }

  @Override
  public Kind kind() {
    return Kind.LAKE;
  }

  @Override
  public void start(Executor workers, Runnable onEnd) {
    workers.execute(
        () -> {
          try {
            if (!cancelled) {
              work.accept(context.cancelledWhen(() -> cancelled));
            }
          } catch (RuntimeException | Error e) {
            failure = e;
          } finally {
            ended = true;
            onEnd.run();
          }
        });
  }

  @Override
  public boolean hasEnded() {
    return ended;
  }

  @Override
  public Optional<CycleResult> check(@Nullable SourceTable now) {
    return Optional.empty();
  }

  @Override
  public Optional<CycleResult> commit() {
    Throwable failed = failure;
    if (failed != null) {
      throw ParallelTasks.unchecked(failed);
    }
    return Optional.empty();
  }

  @Override
  public Optional<Completion> completion() {
    return Optional.empty();
  }

  @Override
  public void cancel() {
    cancelled = true;
  }

  @Override
  public void close() {}
}
