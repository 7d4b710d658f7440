package dev.firn.engine.runtime;

import dev.firn.catalog.failure.Failures;
import dev.firn.engine.context.CycleResult;
import dev.firn.engine.context.TableFailures;
import dev.firn.engine.internal.absence.AbsentTables;
import dev.firn.engine.internal.apply.ApplierGroup;
import dev.firn.engine.internal.apply.ApplierJob;
import dev.firn.engine.internal.apply.TableApplier;
import dev.firn.engine.internal.job.SecondReader;
import dev.firn.engine.plan.LakeTable;
import dev.firn.source.SourcePosition;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.ability.SupportsSecondReader;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Reads the log that some tables have missed, in one pass of a {@link SecondReader}. Were the
 * session's stream to go back for them, no other table could commit until it had returned.
 *
 * <p>That is still the way if the second reader fails, as when the source has no slot to spare, or
 * if it meets a schema change, which only the session's own connection may learn of.
 *
 * <p>A source that has only a log lends the tables to the second connection instead. It takes back
 * the schemas and the bad events that this has found, and the next pass goes on with those.
 */
final class CatchUpFeed implements ApplierJob.Feed {
  private static final Logger LOG = LoggerFactory.getLogger(CatchUpFeed.class);

  private final AbsentTables absent;
  private final ApplierGroup appliers;
  private final SourcePosition until;
  private final SecondReader reader;
  private final SupportsSecondReader.@Nullable Loan loan;
  private final Set<String> requested;
  private final long maxChanges;

  private @Nullable CompletableFuture<?> pass;
  private volatile SecondReader.@Nullable Pass lentPass;

  /** Null until the loan has ended. */
  private @Nullable Boolean learned;

  CatchUpFeed(SessionState session, ApplierGroup appliers, SourcePosition until) {
    this.absent = session.absent();
    this.appliers = appliers;
    this.until = until;
    this.reader = new SecondReader(session.context());
    Set<TableName> names = appliers.stream().map(TableApplier::name).collect(Collectors.toSet());
    this.loan =
        SupportsSecondReader.of(session.context().source())
            .map(source -> source.lend(names))
            .orElse(null);
    // A replay commits only as a whole.
    this.maxChanges =
        appliers.stream().anyMatch(TableApplier::isCommitBlocked)
            ? Long.MAX_VALUE
            : session.context().control().settings().commit().maxRows();
    this.requested =
        appliers.stream()
            .map(TableApplier::lakeName)
            .filter(session.tasks()::isCopyDue)
            .collect(Collectors.toSet());
  }

  @Override
  public CompletableFuture<?> start(Executor workers) {
    if (pass == null) {
      pass = CompletableFuture.runAsync(this::read, workers);
    }
    return pass;
  }

  @Override
  public @Nullable SourceTable describe(TableName table, @Nullable SourceTable now) {
    if (loan != null && learned == null) {
      learned = loan.end();
    }
    SecondReader.Pass done = lentPass;
    return done == null ? now : done.tables().get(table);
  }

  @Override
  public Optional<SourcePosition> reached() {
    return Optional.ofNullable(lentPass).map(SecondReader.Pass::reached);
  }

  @Override
  public boolean takesPlaceOfCopy(LakeTable target) {
    return loan != null && requested.contains(target.name());
  }

  @Override
  public CycleResult afterFailure(LakeTable target, RuntimeException failure) {
    // In a database, a table that is out of sync may only have changed, which the session must see.
    List<RuntimeException> named =
        TableFailures.namingTables(failure).stream()
            .filter(each -> loan != null || each instanceof TableUnavailableException)
            .toList();
    for (RuntimeException each : named) {
      if (TableFailures.tableOf(each).equals(Optional.of(target.source()))) {
        throw new ApplierJob.LogFailure(each);
      }
    }

    if (Boolean.TRUE.equals(learned)) {
      absent.add(target).retries().repeatPassTo(until);
    }
    boolean getsFurther =
        Boolean.TRUE.equals(learned)
            || Optional.ofNullable(lentPass).filter(SecondReader.Pass::full).isPresent();
    if (named.stream().noneMatch(this::isOfGroup) && !getsFurther) {
      LOG.info(
          "{} could not catch up on a reader of its own, so the stream goes back for it: {}.",
          target.name(),
          Failures.describe(failure));
      absent.add(target).retries().setNeedsSharedStream(true);
    }
    return new CycleResult.Replan("the second reader has failed");
  }

  @Override
  public void cancel() {
    reader.cancel();
  }

  private boolean isOfGroup(RuntimeException failure) {
    TableName table = TableFailures.tableOf(failure).orElseThrow();
    return appliers.stream().anyMatch(applier -> applier.name().equals(table));
  }

  private void read() {
    if (loan == null) {
      if (reader.read(appliers.subscriptions(), unused -> until).isEmpty()) {
        throw SecondReader.schemaChanges();
      }
      return;
    }

    SecondReader.Pass done = reader.read(loan, appliers.subscriptions(), until, maxChanges);
    if (loan.hasUnrecordedDeadLetters()) {
      throw new IllegalStateException("its bad events have to be recorded first");
    }
    lentPass = done;
    if (done.failure().isPresent()) {
      throw done.failure().get();
    }
  }
}
