package dev.firn.engine.internal.job;

import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.engine.plan.TablePlan;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.table.TableFingerprint;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;

/**
 * A snapshot that is being taken on a thread of its own, for a later cycle to use. The log must be
 * held meanwhile, as the stream passes the position that it will have.
 */
public final class SnapshotRequest {
  /** A table as it stood when the snapshot was asked for. */
  private record Subject(
      TableName name, TableFingerprint fingerprint, Optional<SourcePosition> position) {
    static Subject of(TablePlan plan) {
      TableName name = plan.target().source();
      return plan instanceof TablePlan.Follow follow
          ? new Subject(name, follow.mapping().source().fingerprint(), Optional.of(follow.from()))
          : new Subject(
              name,
              ((TablePlan.Copy) plan).mapping().source().fingerprint(),
              plan.target().position());
    }
  }

  private final Set<Subject> subjects;
  private final SourcePosition logStart;
  private final Instant sourceTime;
  private final CompletableFuture<SourceSnapshot> snapshot;

  /** Starts taking the snapshot for some plans. */
  public SnapshotRequest(
      Source source, List<TablePlan> plans, SourcePosition logStart, Instant sourceTime) {
    this.sourceTime = sourceTime;
    this.subjects = plans.stream().map(Subject::of).collect(Collectors.toSet());
    this.logStart = logStart;
    this.snapshot =
        CompletableFuture.supplyAsync(
            source::openSnapshot, task -> DaemonThreads.newThread("firn-snapshot", task).start());
  }

  /** Whether the snapshot is for a plan, and the table has not changed or moved on since. */
  public boolean serves(TablePlan plan) {
    return subjects.contains(Subject.of(plan));
  }

  public SourcePosition heldFrom() {
    return logStart;
  }

  /** When it was asked for, and so before any change that the snapshot lacks. */
  Instant sourceTime() {
    return sourceTime;
  }

  /** Ends when the try has, in any way. */
  public CompletableFuture<?> done() {
    return snapshot;
  }

  /** Returns whether the try has ended within some time. */
  public boolean await(Duration time) {
    return snapshot
        .handle((taken, failure) -> true)
        .completeOnTimeout(false, time.toMillis(), TimeUnit.MILLISECONDS)
        .join();
  }

  /** The snapshot, which is the caller's to close. Throws what the source has thrown. */
  public SourceSnapshot take() {
    try {
      return snapshot.join();
    } catch (CompletionException e) {
      throw ParallelTasks.unchecked(e.getCause() == null ? e : e.getCause());
    }
  }

  /** Closes the snapshot as soon as there is one. */
  @SuppressWarnings("FutureReturnValueIgnored") // nobody wants the outcome
  public void discard() {
    snapshot.thenAccept(SourceSnapshot::close);
  }
}
