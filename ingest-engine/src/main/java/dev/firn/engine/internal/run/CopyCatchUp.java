package dev.firn.engine.internal.run;

import dev.firn.engine.internal.plan.RuledReceiver;
import dev.firn.engine.internal.plan.TablePlan;
import dev.firn.engine.internal.source.ChangeStream;
import dev.firn.engine.internal.source.OutOfStep;
import dev.firn.engine.internal.source.Source;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.Subscription;
import dev.firn.engine.internal.source.TableName;
import dev.firn.writer.internal.ChangeBatch;
import dev.firn.writer.internal.MergeWriter;
import dev.firn.writer.internal.Origin;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;

/**
 * Completes a copy that has outlasted its snapshot and cannot be staged. Its rows show different
 * times, so the changes since it began are applied to them before they are committed.
 */
final class CopyCatchUp extends RuledReceiver {
  private static final Duration POLL = Duration.ofSeconds(1);

  private final Source source;
  private final TablePlan.Copy plan;
  private final TableName name;
  private final MergeWriter writer;
  private final Predicate<ChangeBatch> fits;

  /** Takes a test of whether a batch fits the copy's types. The caller gives up a copy if not. */
  CopyCatchUp(
      Resources resources, TablePlan.Copy plan, MergeWriter writer, Predicate<ChangeBatch> fits) {
    super(resources.rule(plan.target().source()));
    this.source = resources.source();
    this.plan = plan;
    this.name = plan.target().source();
    this.writer = writer;
    this.fits = fits;
  }

  /** Adds the log from a position to its present end to the open commit, and returns that end. */
  SourcePosition applyFrom(SourcePosition position) {
    Subscription table =
        new Subscription(
            plan.design().projection(),
            position,
            plan.design().source().fingerprint(),
            Optional.empty(),
            this);
    // Copies commit side by side, and only one thread may use a source.
    synchronized (source) {
      SourcePosition end = source.mark();
      try (ChangeStream stream = source.stream(position, List.of(table))) {
        stream.stopAt(end);
        ChangeStream.Place place = ChangeStream.Place.BETWEEN_TRANSACTIONS;
        while (place != ChangeStream.Place.AT_LIMIT) {
          place = stream.advance(POLL);
          if (place == ChangeStream.Place.BEFORE_NEW_SHAPE) {
            throw new Replan(name + " changed during its copy");
          }
        }
        stream.flush();
      }
      return end;
    }
  }

  @Override
  public ChangeBatch newBatch() {
    return writer.newBatch();
  }

  @Override
  public void accept(ChangeBatch batch) {
    if (fits.test(batch)) {
      Parking.guard(name, () -> writer.apply(batch));
    } else {
      batch.close();
    }
  }

  @Override
  public void truncate(Origin origin) {
    throw new OutOfStep(name, "it was truncated during its copy");
  }
}
