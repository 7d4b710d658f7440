package dev.firn.cli.internal.output;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.context.RowCounts;
import dev.firn.engine.context.TableConditions.TableCondition;
import dev.firn.engine.hiding.HeldColumn;
import dev.firn.engine.runtime.SessionOutcome;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** What a sync did, as {@code sync --json} prints it. */
public final class SyncJson {
  private SyncJson() {}

  /** Takes the activity of an engine that has run this sync and nothing else. */
  public static ObjectNode of(String pipeline, SessionOutcome outcome, PipelineActivity activity) {
    ObjectNode json =
        JsonNodeFactory.instance
            .objectNode()
            .put("pipeline", pipeline)
            .put("caught_up", outcome.complete())
            .put("position", outcome.checkpoint().map(last -> last.position().text()).orElse(null))
            .put("rows_copied", outcome.rowsCopied())
            .put("changes", outcome.changes());
    // As strings, since JavaScript and jq round numbers of this size.
    Map<String, String> snapshots = new HashMap<>();
    for (Checkpoint.TableEntry entry :
        outcome.checkpoint().map(Checkpoint::tables).orElse(List.of())) {
      entry.snapshotId().ifPresent(id -> snapshots.put(entry.table(), Long.toString(id)));
    }
    Map<String, RowCounts> counts = activity.rowCounts();
    ArrayNode tables = json.putArray("tables");
    for (TableCondition table : activity.tables().all()) {
      RowCounts rows = counts.getOrDefault(table.name(), RowCounts.NONE);
      ObjectNode entry =
          tables
              .addObject()
              .put("table", table.name())
              .put("source_schema", table.source().schema())
              .put("source_table", table.source().table())
              .put("status", table.status().label())
              .put("reason", table.reason().isEmpty() ? null : table.reason())
              .put("snapshot_id", snapshots.get(table.name()))
              .put("copied", rows.copied())
              .put("inserted", rows.inserted())
              .put("updated", rows.updated())
              .put("deleted", rows.deleted())
              .put("rescued", rows.rescued());
      ArrayNode held = entry.putArray("held_columns");
      for (HeldColumn column : table.heldColumns()) {
        held.addObject().put("column", column.name()).put("reason", column.reason());
      }
    }
    return json;
  }
}
