package dev.firn.engine.runtime;

import dev.firn.catalog.failure.Failures;
import dev.firn.engine.context.CycleResult;
import dev.firn.engine.context.TableFailures;
import dev.firn.engine.internal.absence.AbsentTables;
import dev.firn.engine.internal.apply.ApplierGroup;
import dev.firn.engine.internal.apply.ApplierJob;
import dev.firn.engine.internal.job.SecondReader;
import dev.firn.engine.plan.LakeTable;
import dev.firn.source.SourcePosition;
import dev.firn.source.TableUnavailableException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Reads the log that some tables have missed, in one pass of a {@link SecondReader}. Were the
 * session's stream to go back for them, no other table could commit until it had returned.
 *
 * <p>That is still the way if the second reader fails, as when the source has no slot to spare, or
 * if it meets a schema change, which only the session's own connection may learn of.
 */
final class CatchUpFeed implements ApplierJob.Feed {
  private static final Logger LOG = LoggerFactory.getLogger(CatchUpFeed.class);

  private final AbsentTables absent;
  private final ApplierGroup appliers;
  private final SourcePosition until;
  private final SecondReader reader;
  private @Nullable CompletableFuture<?> pass;

  CatchUpFeed(SessionState session, ApplierGroup appliers, SourcePosition until) {
    this.absent = session.absent();
    this.appliers = appliers;
    this.until = until;
    this.reader = new SecondReader(session.context());
  }

  @Override
  public CompletableFuture<?> start(Executor workers) {
    if (pass == null) {
      pass = CompletableFuture.runAsync(this::read, workers);
    }
    return pass;
  }

  @Override
  public CycleResult afterFailure(LakeTable target, RuntimeException failure) {
    List<TableUnavailableException> unavailable =
        TableFailures.namingTables(failure).stream()
            .filter(TableUnavailableException.class::isInstance)
            .map(TableUnavailableException.class::cast)
            .toList();
    for (TableUnavailableException each : unavailable) {
      if (each.table().equals(target.source())) {
        throw new ApplierJob.LogFailure(each);
      }
    }
    if (unavailable.stream().noneMatch(this::isOfGroup)) {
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

  private boolean isOfGroup(TableUnavailableException failure) {
    return appliers.stream().anyMatch(applier -> applier.name().equals(failure.table()));
  }

  private void read() {
    if (reader.read(appliers.subscriptions(), unused -> until).isEmpty()) {
      throw new IllegalStateException("a schema changes on the way");
    }
  }
}
