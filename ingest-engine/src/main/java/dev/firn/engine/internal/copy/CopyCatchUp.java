package dev.firn.engine.internal.copy;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.engine.context.ParkTableException;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.internal.job.SecondReader;
import dev.firn.engine.plan.RuleFilteredReceiver;
import dev.firn.engine.plan.TablePlan;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableSubscription;
import dev.firn.source.table.TableName;
import dev.firn.writer.MergeWriter;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;

/**
 * Completes a copy that has outlived its snapshot and cannot be staged. Its rows were read at
 * different times, so the changes since it began are applied to them before they are committed.
 */
final class CopyCatchUp extends RuleFilteredReceiver {
  private final TablePlan.Copy plan;
  private final TableName name;
  private final MergeWriter writer;
  private final Predicate<ChangeBatch> fits;

  /**
   * Creates the catch-up for one copy.
   *
   * @param fits tests whether a batch's numbers fit the copy's types; if not, the caller abandons
   *     the copy
   */
  CopyCatchUp(
      PipelineContext context,
      TablePlan.Copy plan,
      MergeWriter writer,
      Predicate<ChangeBatch> fits) {
    super(context.rule(plan.target().source()));
    this.plan = plan;
    this.name = plan.target().source();
    this.writer = writer;
    this.fits = fits;
  }

  /**
   * Adds the log from a position to its present end to the open commit.
   *
   * @return that end, or empty if the table's schema has changed on the way
   */
  Optional<SourcePosition> applyFrom(SourcePosition position, SecondReader reader) {
    TableSubscription table =
        new TableSubscription(
            plan.mapping().projection(),
            position,
            plan.mapping().source().fingerprint(),
            Optional.empty(),
            this);
    return reader.read(List.of(table), Source::currentPosition);
  }

  @Override
  public ChangeBatch newBatch() {
    return writer.newBatch();
  }

  @Override
  public void accept(ChangeBatch batch) {
    if (fits.test(batch)) {
      ParkTableException.guard(name, () -> writer.apply(batch));
    } else {
      batch.close();
    }
  }

  @Override
  public void truncate(ChangeOrigin origin) {
    throw new TableOutOfSyncException(name, "it was truncated during its copy");
  }
}
