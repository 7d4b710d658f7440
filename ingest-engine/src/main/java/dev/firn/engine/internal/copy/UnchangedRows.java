package dev.firn.engine.internal.copy;

import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.plan.LakeTable;
import dev.firn.writer.MergeWriter;
import java.util.concurrent.CancellationException;
import java.util.function.BooleanSupplier;

/** Has a new copy or a replay write only the rows that differ from those in the lake. */
public final class UnchangedRows {
  private UnchangedRows() {}

  /**
   * Call it before the writer gets the first row.
   *
   * @param cancelled whether to give up comparing the rows, and with that the commit
   */
  public static void keep(
      PipelineContext context, LakeTable target, MergeWriter writer, BooleanSupplier cancelled) {
    if (!target.state().hasContent()) {
      return;
    }
    writer.keepUnchangedRows(
        () -> {
          if (cancelled.getAsBoolean() || context.control().isGracePeriodOver()) {
            throw new CancellationException();
          }
          context.control().activity().health().progressed();
        });
  }
}
