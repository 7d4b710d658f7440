package dev.firn.engine.internal.apply;

import static java.util.stream.Collectors.joining;

import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.internal.job.SharedSnapshot;
import dev.firn.engine.plan.TableMapping;
import dev.firn.engine.plan.TablePlan;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.table.Projection;
import dev.firn.source.table.RowCondition;
import dev.firn.source.table.SourceTable;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.RowDigest;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Compares the columns whose values DDL may have changed without an event with the source's. */
final class DoubtfulColumns {
  private static final Logger LOG = LoggerFactory.getLogger(DoubtfulColumns.class);

  private DoubtfulColumns() {}

  /** Throws unless the writer's rows have the snapshot's values in those columns. */
  static void requireUnchanged(
      PipelineContext context, TablePlan.Follow plan, MergeWriter writer, SharedSnapshot snapshot) {
    TableMapping mapping = plan.mapping();
    List<Integer> fieldIds = mapping.fieldIds(plan.schemaDiff().doubtfulColumns());
    if (fieldIds.isEmpty()) {
      return;
    }
    SourceTable table = mapping.source();
    List<Projection.Output> doubtful =
        mapping.projection().outputs().stream()
            .filter(output -> plan.schemaDiff().doubtfulColumns().contains(output.column().id()))
            .toList();
    String names = doubtful.stream().map(output -> output.column().name()).collect(joining(", "));
    LOG.info(
        "Comparing {} of {} with the source, as DDL may have changed values.",
        names,
        plan.target().name());
    List<Projection.Output> read =
        mapping.projection().outputs().stream()
            .filter(
                output ->
                    table.key().isEmpty()
                        || table.key().contains(output.column().id())
                        || doubtful.contains(output))
            .toList();
    RowDigest digest = writer.newDigest(fieldIds);
    context.read(
        snapshot.get(),
        new Projection(table, read),
        RowCondition.ALL_ROWS,
        writer::newBatch,
        batch -> {
          digest.add(batch);
          batch.clear();
          return batch;
        });
    if (!writer.matchesDigest(digest)) {
      throw new TableOutOfSyncException(
          plan.target().source(), "DDL has changed values of " + names);
    }
  }
}
