package dev.firn.engine.internal.apply;

import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.engine.context.CycleResult;
import dev.firn.engine.internal.job.TableJob;
import dev.firn.engine.plan.LakeTable;
import dev.firn.source.SourcePosition;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import dev.firn.writer.spec.CommitInfo.Kind;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Finishes the work of a {@link TableApplier} in the background: once it has the log up to a
 * position, reconciles it with the snapshot of that position if need be, and commits it.
 */
public final class ApplierJob implements TableJob {
  /** What brings the applier to the job's position. */
  public interface Feed {
    /** The session's stream has done so already. */
    Feed DONE = workers -> CompletableFuture.completedFuture(true);

    CompletableFuture<?> start(Executor workers);

    /** Says how the job ends after the feed has failed, or throws. */
    default CycleResult afterFailure(LakeTable target, RuntimeException failure) {
      throw failure;
    }

    /** The table as its fed changes have left it, given how the session's source describes it. */
    default @Nullable SourceTable describe(TableName table, @Nullable SourceTable now) {
      return now;
    }

    /**
     * Where the fed changes end, if the feed knows that better than the job. They are then
     * committed even if it has failed after them.
     */
    default Optional<SourcePosition> reached() {
      return Optional.empty();
    }

    /** Whether reading on is all that a requested copy of the table comes down to. */
    default boolean takesPlaceOfCopy(LakeTable target) {
      return false;
    }

    default void cancel() {}
  }

  /** A failure that a stream has thrown for the job's table. */
  public static final class LogFailure extends RuntimeException {
    private static final long serialVersionUID = 1L;

    private final RuntimeException named;

    public LogFailure(RuntimeException named) {
      super(named);
      this.named = named;
    }

    public RuntimeException named() {
      return named;
    }
  }

  private final TableApplier applier;
  private final SourcePosition position;
  private final Feed feed;
  private volatile @Nullable Throwable feedFailure;
  private volatile CompletableFuture<Boolean> work = new CompletableFuture<>();
  private volatile boolean ended;

  /** How the job ends after its feed has failed. */
  private volatile @Nullable Supplier<CycleResult> afterFailure;

  public ApplierJob(TableApplier applier, SourcePosition position, Feed feed) {
    this.applier = applier;
    this.position = position;
    this.feed = feed;
  }

  @Override
  public LakeTable target() {
    return applier.plan().target();
  }

  @Override
  public Kind kind() {
    return Kind.APPLY;
  }

  @Override
  public void start(Executor workers, Runnable onEnd) {
    work =
        feed.start(workers)
            .handleAsync(
                (result, failed) -> {
                  feedFailure = failed instanceof CompletionException ? failed.getCause() : failed;
                  try {
                    if (failed == null) {
                      applier.leaveGroup();
                      applier.reconcile();
                    }
                  } finally {
                    ended = true;
                    onEnd.run();
                  }
                  return true;
                },
                workers);
  }

  @Override
  public boolean hasEnded() {
    return ended;
  }

  /** A change of the table explains any failure, so that is looked for first. */
  @Override
  public Optional<CycleResult> check(@Nullable SourceTable now) {
    Optional<CycleResult> changed = applier.checkUnchanged(feed.describe(applier.name(), now));
    Throwable failed = feedFailure;
    if (changed.isPresent() || failed == null || applier.failure().isPresent()) {
      return changed;
    }
    try {
      CycleResult result = feed.afterFailure(target(), ParallelTasks.unchecked(failed));
      afterFailure = () -> result;
    } catch (RuntimeException e) {
      afterFailure =
          () -> {
            throw e;
          };
    }
    return Optional.empty();
  }

  @Override
  public Optional<CycleResult> commit() {
    try {
      work.join();
    } catch (CompletionException e) {
      throw ParallelTasks.unchecked(Objects.requireNonNullElse(e.getCause(), e));
    }
    Supplier<CycleResult> failed = afterFailure;
    if (failed == null) {
      applier.unblockCommit();
    }
    if ((failed == null || feed.reached().isPresent()) && applier.isCommitDue(reached())) {
      applier.commit(reached());
    }

    if (applier.failure().isPresent()) {
      throw applier.failure().get();
    }
    return Optional.ofNullable(failed).map(Supplier::get);
  }

  @Override
  public Optional<Completion> completion() {
    boolean rebuilt = applier.startsOver() || feed.takesPlaceOfCopy(target());
    return Optional.of(new Completion(reached(), applier.checkpointEntry(), rebuilt));
  }

  @Override
  public boolean hasReplacedRows() {
    return applier.hasReplacedRows() && applier.position().equals(reached());
  }

  @Override
  public void cancel() {
    applier.cancel();
    feed.cancel();
  }

  @Override
  public void close() {
    applier.close();
  }

  private SourcePosition reached() {
    return feed.reached().orElse(position);
  }
}
