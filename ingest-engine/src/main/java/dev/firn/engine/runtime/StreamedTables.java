package dev.firn.engine.runtime;

import dev.firn.catalog.address.OpenLake;
import dev.firn.catalog.transaction.CatalogTransactions;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.context.CycleResult;
import dev.firn.engine.context.CycleResult.Retry;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.internal.apply.ApplierGroup;
import dev.firn.engine.internal.apply.ApplierJob;
import dev.firn.engine.internal.apply.ParallelCommit;
import dev.firn.engine.internal.apply.TableApplier;
import dev.firn.engine.plan.LakeTable;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.ability.SupportsSecondReader;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * The tables of one {@link StreamLoop}: commits them, and takes those out of the stream that have
 * changed or failed, or that need long work.
 */
final class StreamedTables implements AutoCloseable {
  private final SessionState session;
  private final PipelineContext context;
  private final Source source;
  private final ApplierGroup appliers;
  private final Optional<CatalogTransactions> transactions;

  /** The appliers that have left without a job. The stream may use them until it is closed. */
  private final List<TableApplier> dropped = new ArrayList<>();

  private boolean anyLeft;

  StreamedTables(SessionState session, ApplierGroup appliers) {
    this.session = session;
    this.context = session.context();
    this.source = context.source();
    this.appliers = appliers;
    this.transactions = OpenLake.transactionsOf(context.lake());
    if (appliers.stream().count() > 1
        && (!(source instanceof SupportsReplay) || SupportsSecondReader.of(source).isPresent())) {
      appliers.stream().filter(this::mayLeaveForLongWork).forEach(TableApplier::leaveForLongWork);
    }
  }

  /** A table that has left for it, and is here again, has got no reader of its own. */
  private boolean mayLeaveForLongWork(TableApplier applier) {
    return !applier.isDeadLetterTable()
        && session
            .absent()
            .find(applier.name())
            .filter(away -> away.retries().hasLongWork())
            .isEmpty();
  }

  /** Whether a table has left that needs a new plan to go on. */
  boolean hasAnyLeft() {
    return anyLeft;
  }

  /** Whether {@link TableApplier#outrunsHistory} holds for any of them. */
  boolean outrunHistories() {
    return appliers.stream().anyMatch(TableApplier::outrunsHistory);
  }

  /** Whether no table is ahead of a position. */
  boolean areReachedAt(SourcePosition position) {
    return appliers.stream().allMatch(applier -> source.isAtOrAfter(position, applier.position()));
  }

  /**
   * Commits those of some tables that are due, and returns them. The dead-letter table commits
   * first, even while the stream is behind its position. Otherwise a crash could leave a table past
   * a bad event that was never recorded. The others commit in one {@link CommitRound}, if the
   * catalog can.
   *
   * @param checkpoint as for {@link CommitRound#run}
   */
  List<TableApplier> commit(
      Predicate<TableApplier> wanted,
      SourcePosition position,
      CommitSchedule schedule,
      Supplier<Optional<Checkpoint>> checkpoint) {
    List<TableApplier> deadLetterTables =
        appliers.stream().filter(TableApplier::isDeadLetterTable).toList();
    if (deadLetterTables.stream().anyMatch(TableApplier::isCommitBlocked)) {
      return List.of();
    }
    List<TableApplier> first =
        deadLetterTables.stream()
            .filter(applier -> applier.isCommitDue(applier.position()))
            .toList();
    List<TableApplier> others =
        appliers.stream()
            .filter(wanted)
            .filter(applier -> !first.contains(applier) && applier.isCommitDue(position))
            .toList();
    if (!first.isEmpty() || !others.isEmpty()) {
      context.requireNotOvertaken();
    }
    first.forEach(
        applier ->
            applier.commit(
                source.isAtOrAfter(position, applier.position()) ? position : applier.position()));

    Duration timeout =
        appliers.stream().count() > 1 && (transactions.isPresent() || mayDetach())
            ? schedule.commitTimeout()
            : CatalogTransactions.NO_TIMEOUT;
    if (transactions.isPresent()) {
      dropFailed();
      new CommitRound(session, this, transactions.get(), others, position, timeout).run(checkpoint);
    } else {
      runSideBySide(others, applier -> applier.commit(position), position, timeout);
    }
    return Stream.concat(first.stream(), retainStreamed(others).stream()).toList();
  }

  /** Whether one of some tables would commit ahead of the rest, which the catalog could avoid. */
  boolean wouldRunAhead(List<TableApplier> some, SourcePosition position) {
    return transactions.isPresent()
        && retainStreamed(some).stream().anyMatch(applier -> applier.isCommitDue(position));
  }

  /**
   * Runs a step of some tables' commits. Those that fail leave the stream. So do those that are
   * slow, if a job can finish their commits. Otherwise their steps are returned, and the caller has
   * to wait for them.
   */
  Map<TableApplier, CompletableFuture<?>> runSideBySide(
      List<TableApplier> some,
      Consumer<TableApplier> step,
      SourcePosition position,
      Duration timeout) {
    Map<TableApplier, CompletableFuture<?>> slow = ParallelCommit.run(some, step, timeout);
    if (mayDetach() || Thread.currentThread().isInterrupted()) {
      slow.forEach(
          (applier, commit) -> {
            detach(applier, position, unused -> commit, "Its commit is taking long.");
            anyLeft = true;
          });
      slow = Map.of();
    }
    dropFailed();
    return slow;
  }

  private boolean mayDetach() {
    return session.goal().isContinuous() && !(source instanceof SupportsReplay);
  }

  /** Those of some tables that are still in the stream. */
  List<TableApplier> retainStreamed(List<TableApplier> some) {
    return some.stream().filter(Set.copyOf(appliers.toList())::contains).toList();
  }

  /** The entries of the tables that can commit. The others are held as absent. */
  List<Checkpoint.TableEntry> checkpointEntries() {
    appliers.stream().filter(TableApplier::isCommitBlocked).forEach(this::hold);
    return appliers.stream()
        .filter(applier -> !applier.isCommitBlocked())
        .map(TableApplier::checkpointEntry)
        .toList();
  }

  /** The same entries, whose tables thereby count as back in the stream. */
  List<Checkpoint.TableEntry> takeCheckpointEntries() {
    appliers.stream()
        .filter(applier -> !applier.isCommitBlocked())
        .forEach(applier -> session.absent().remove(applier.name()));
    return checkpointEntries();
  }

  /**
   * Drops the tables that have failed, or changed since they were planned. If none may commit,
   * returns how the cycle ends.
   */
  Optional<CycleResult> dropChanged(Map<TableName, SourceTable> now) {
    for (TableApplier applier : appliers.toList()) {
      Optional<CycleResult> changed = applier.checkUnchanged(now.get(applier.name()));
      if (changed.isPresent() && applier.isDeadLetterTable()) {
        return changed;
      }
      if (changed.isPresent()) {
        drop(applier);
      }
      if (changed.orElse(null) instanceof Retry retry) {
        session.failures().recordSetback(applier.plan().target(), retry.reason());
      }
    }
    dropFailed();
    return Optional.empty();
  }

  @Override
  public void close() {
    Stream.concat(appliers.stream(), dropped.stream()).forEach(TableApplier::close);
  }

  boolean hasFailed(TableName table) {
    return appliers.stream()
        .anyMatch(applier -> applier.name().equals(table) && applier.failure().isPresent());
  }

  void dropFailed() {
    for (TableApplier applier : appliers.toList()) {
      Optional<RuntimeException> failure = applier.failure();
      if (failure.isPresent()) {
        LakeTable target = applier.plan().target();
        drop(applier);
        if (applier.hasReplacedRows()) {
          session.absent().add(target).reached(applier.position(), Instant.now());
          session.background().recordCopied(target);
        }
        session.failures().record(target, failure.get(), Duration.ZERO);
      }
    }
  }

  /** Takes a table out of the stream without what it has not committed. */
  private void drop(TableApplier applier) {
    hold(applier);
    appliers.remove(applier);
    dropped.add(applier);
    anyLeft = true;
  }

  /** Hands a table to a job. The stream must deliver nothing more. */
  void detach(TableApplier applier, SourcePosition position, ApplierJob.Feed feed, String doing) {
    hold(applier);
    appliers.remove(applier);
    session.background().startQuick(new ApplierJob(applier, position, feed));
    context.control().activity().waits().setWorking(applier.name(), doing);
  }

  private void hold(TableApplier applier) {
    session.absent().hold(applier.plan(), applier.position(), applier.snapshotId());
  }
}
