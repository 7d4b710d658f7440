package dev.firn.engine.runtime;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.catalog.failure.Failures;
import dev.firn.catalog.transaction.CatalogTransactions;
import dev.firn.catalog.transaction.StagedChange;
import dev.firn.catalog.transaction.TransactionResult;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.context.TableFailures;
import dev.firn.engine.internal.absence.AbsentTable;
import dev.firn.engine.internal.apply.TableApplier;
import dev.firn.source.SourcePosition;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Commits the tables that are due at one position in one transaction of the catalog, together with
 * their checkpoint where the catalog's answer can be trusted.
 *
 * <p>The tables stage their commits side by side. No thread waits for another table's, so there may
 * be any number. A table that fails or is slow at any step leaves the stream, as it does where
 * tables commit one by one. Where a slow one cannot leave, the others commit without the
 * checkpoint, and it follows when it is ready. After the transaction each table looks at what has
 * become of its commit, and only those that another writer has changed are staged again.
 *
 * <p>A table that keeps the transaction from landing commits by itself, and the others go on
 * together. If the catalog does not say which table that is, all commit by themselves, which shows
 * it.
 */
final class CommitRound {
  private static final Logger LOG = LoggerFactory.getLogger(CommitRound.class);

  /** How often the others wait for a table that other writers keep changing. */
  private static final int MAX_CONFLICTS = 5;

  private final SessionState session;
  private final StreamedTables tables;
  private final CatalogTransactions transactions;
  private final SourcePosition position;
  private final Duration timeout;

  /** The steps that the round has gone on without. Their tables are not among those that wait. */
  private final Map<TableApplier, CompletableFuture<?>> slow = new LinkedHashMap<>();

  private List<TableApplier> waiting;
  private boolean withCheckpoint;
  private int conflicts;
  private long firstConflictNanos;
  private boolean hasResent;

  /**
   * @param timeout for how long one table may hold back the others
   */
  CommitRound(
      SessionState session,
      StreamedTables tables,
      CatalogTransactions transactions,
      List<TableApplier> due,
      SourcePosition position,
      Duration timeout) {
    this.session = session;
    this.tables = tables;
    this.transactions = transactions;
    this.waiting = due;
    this.position = position;
    this.timeout = timeout;
    this.withCheckpoint = transactions.confirmsEveryChange();
  }

  /**
   * @param checkpoint gives the checkpoint that the staged commits make, if there can be one
   */
  void run(Supplier<Optional<Checkpoint>> checkpoint) {
    try {
      while (!waiting.isEmpty() || !slow.isEmpty()) {
        if (waiting.isEmpty()) {
          awaitSlow();
        } else {
          attempt(checkpoint);
        }
      }
    } finally {
      // After a failure the appliers are closed, so no thread may still work on one.
      whenSlowEnd(CompletableFuture::allOf).join();
    }
  }

  private void attempt(Supplier<Optional<Checkpoint>> checkpoint) {
    int size = waiting.stream().mapToInt(applier -> applier.lakeTables().size()).sum();
    if ((size == 1 && !withCheckpoint) || !transactions.accepts(size)) {
      commitAlone(applier -> true);
      return;
    }
    runStep(applier -> !applier.isStaged(), applier -> applier.stage(position, transactions));
    if (!waiting.isEmpty()) {
      send(withCheckpoint && slow.isEmpty() ? checkpoint.get() : Optional.empty());
    }
  }

  /** Takes back the next slow table, and those that are ready soon after it. */
  private void awaitSlow() {
    whenSlowEnd(CompletableFuture::anyOf).join();
    whenSlowEnd(CompletableFuture::allOf)
        .completeOnTimeout(true, timeout.toNanos(), TimeUnit.NANOSECONDS)
        .join();
    waiting =
        slow.entrySet().stream()
            .filter(each -> each.getValue().isDone())
            .map(Map.Entry::getKey)
            .toList();
    try {
      waiting.forEach(applier -> requireNonNull(slow.remove(applier)).join());
    } catch (CompletionException e) {
      throw ParallelTasks.unchecked(Objects.requireNonNullElse(e.getCause(), e));
    }
    tables.dropFailed();
    keepWaiting();
  }

  /** Completes normally, also if a step has failed. */
  private CompletableFuture<Boolean> whenSlowEnd(
      Function<CompletableFuture<?>[], CompletableFuture<?>> anyOrAll) {
    return anyOrAll
        .apply(slow.values().toArray(CompletableFuture<?>[]::new))
        .handle((result, failure) -> true);
  }

  private void send(Optional<Checkpoint> checkpoint) {
    Optional<StagedChange> ofCheckpoint =
        checkpoint.map(next -> session.checkpoints().stage(next, transactions));
    List<StagedChange> changes = new ArrayList<>();
    waiting.forEach(applier -> changes.addAll(applier.offerStaged()));
    ofCheckpoint.ifPresent(changes::add);

    TransactionResult result = transactions.commit(changes, timeout);

    boolean checkpointConflicts =
        checkpoint.isPresent() && session.checkpoints().settle(checkpoint.get(), result);
    List<TableApplier> sent = waiting;
    runStep(applier -> true, applier -> applier.settle(position, result));
    if (waiting.isEmpty()) {
      return;
    }
    RuntimeException failure = result.failure();
    if (!result.stalled().isEmpty()) {
      withCheckpoint &=
          ofCheckpoint.filter(own -> result.stalled().contains(own.table())).isEmpty();
      commitAlone(applier -> applier.lakeTables().stream().anyMatch(result.stalled()::contains));
    } else if (failure != null
        && result.answer() == TransactionResult.Answer.UNKNOWN
        && !transactions.mayDropTransactions()
        && !TableFailures.concernsOneTable(failure)) {
      throw new FirnException.OutsideFailure(
          "The catalog did not confirm a commit to %d tables: %s. Nothing is lost: the next run finds out whether it landed."
              .formatted(changes.size(), Failures.describe(failure)),
          failure);
    } else if (checkpointConflicts || !waiting.stream().allMatch(TableApplier::isStaged)) {
      afterConflict(checkpointConflicts);
    } else if (waiting.size() == sent.size()) {
      afterUnexplained(failure);
    }
  }

  private void afterConflict(boolean ofCheckpoint) {
    if (conflicts++ == 0) {
      firstConflictNanos = System.nanoTime();
    }
    if (conflicts >= MAX_CONFLICTS || System.nanoTime() - firstConflictNanos > timeout.toNanos()) {
      withCheckpoint &= !ofCheckpoint;
      commitAlone(applier -> !applier.isStaged());
    }
  }

  private void afterUnexplained(@Nullable RuntimeException failure) {
    if (waiting.stream().anyMatch(this::hasFailedBefore)) {
      commitAlone(this::hasFailedBefore);
    } else if (!hasResent) {
      hasResent = true;
    } else {
      LOG.info(
          "The catalog does not take these {} tables in one transaction, so they commit one by one:"
              + " {}.",
          waiting.size(),
          failure == null ? "they lack what it has accepted" : Failures.describe(failure));
      commitAlone(applier -> true);
    }
  }

  private boolean hasFailedBefore(TableApplier applier) {
    return session.absent().find(applier.name()).filter(AbsentTable::hasFailed).isPresent();
  }

  private void commitAlone(Predicate<TableApplier> which) {
    runStep(which, applier -> applier.commit(position));
  }

  private void runStep(Predicate<TableApplier> which, Consumer<TableApplier> step) {
    slow.putAll(tables.runSideBySide(select(which), step, position, timeout));
    keepWaiting();
  }

  /** Forgets the tables that have committed, are slow, or have left the stream. */
  private void keepWaiting() {
    waiting = tables.retainStreamed(waiting);
    waiting = select(applier -> !slow.containsKey(applier) && applier.isCommitDue(position));
  }

  private List<TableApplier> select(Predicate<TableApplier> which) {
    return waiting.stream().filter(which).toList();
  }
}
