package dev.firn.cli.internal.service;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.engine.admin.PipelineStatus;
import dev.firn.engine.admin.SchemaChange;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.hiding.HeldColumn;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** A pipeline's status as {@code status --json} prints it, and as {@code /status} begins. */
public final class StatusJson {
  private StatusJson() {}

  public static ObjectNode of(PipelineStatus status) {
    ObjectNode json =
        JsonNodeFactory.instance
            .objectNode()
            .put("pipeline", status.pipeline())
            .put("health", health(status));
    json.put("position", status.checkpoint().map(last -> last.position().text()).orElse(null));
    json.put(
        "checkpointed_at", status.checkpoint().map(last -> last.time().toString()).orElse(null));
    json.put("checkpoint_age_seconds", status.checkpoint().map(StatusJson::age).orElse(null));
    json.put(
        "complete_through",
        status
            .checkpoint()
            .flatMap(Checkpoint::completeThrough)
            .map(Instant::toString)
            .orElse(null));
    json.put("lag_bytes", status.lagBytes().stream().boxed().findAny().orElse(null));
    json.put("retained_log_bytes", status.retainedBytes().stream().boxed().findAny().orElse(null));
    status.problems().forEach(json.putArray("problems")::add);
    ArrayNode tables = json.putArray("tables");
    Map<String, String> times = new HashMap<>();
    for (Checkpoint.TableEntry entry :
        status.checkpoint().map(Checkpoint::tables).orElse(List.of())) {
      entry.completeThrough().ifPresent(time -> times.put(entry.table(), time.toString()));
    }
    for (PipelineStatus.TableStatus table : status.tables()) {
      tables.add(of(table).put("complete_through", times.get(table.name())));
    }
    return json;
  }

  static ObjectNode of(PipelineStatus.TableStatus table) {
    ObjectNode entry =
        JsonNodeFactory.instance
            .objectNode()
            .put("table", table.name())
            .put("source_schema", table.source().schema())
            .put("source_table", table.source().table())
            .put("status", table.status().label())
            .put("reason", table.reason().isEmpty() ? null : table.reason())
            .put("position", table.position().orElse(null))
            .put("rows", table.rows())
            .put("committed_at", table.committedAt().map(Instant::toString).orElse(null));
    ArrayNode held = entry.putArray("held_columns");
    for (HeldColumn column : table.heldColumns()) {
      held.addObject().put("column", column.name()).put("reason", column.reason());
    }
    ArrayNode changes = entry.putArray("schema_changes");
    for (SchemaChange change : table.schemaChanges()) {
      changes.addObject().put("at", change.time().toString()).put("change", change.description());
    }
    return entry;
  }

  public static String health(PipelineStatus status) {
    return status.health().name().toLowerCase(Locale.ROOT).replace('_', '-');
  }

  /** The checkpoint's age in seconds. */
  public static long age(Checkpoint checkpoint) {
    return Duration.between(checkpoint.time(), Instant.now()).toSeconds();
  }
}
