package dev.firn.events.schema;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.EventFormat;
import dev.firn.events.format.RawMessage;
import dev.firn.source.column.RowBatcher;
import dev.firn.source.config.SchemaCompatibility;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.Projection;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.TableName;
import dev.firn.source.testing.BatchRows;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;

/**
 * Messages of one table, taken through a format and a shape into a batch, with no engine.
 *
 * @param types by column
 * @param rows each as its operation, its values, and its rescued values
 */
record DecodedRows(Map<String, String> types, List<List<Object>> rows) {
  private static final TableRule RULE =
      TableRule.plain("*", null, SchemaCompatibility.NONE, "test");

  /** Takes single quotes for double. */
  static DecodedRows of(String format, String... lines) {
    return of(
        format, Arrays.stream(lines).map(line -> RawMessage.of(line.replace('\'', '"'))).toList());
  }

  static DecodedRows of(String format, List<RawMessage> messages) {
    EventFormat decoder = EventFormat.named(format, Optional.empty());
    List<ChangeEvent> events =
        messages.stream()
            .map(decoder::decode)
            .filter(event -> event != null && event.kind() != ChangeEvent.Kind.TRUNCATE)
            .toList();
    if (events.isEmpty()) {
      return new DecodedRows(Map.of(), List.of());
    }
    TableName name = events.get(0).table();
    SchemaInferrer learner = new SchemaInferrer(name, InferredSchema.EMPTY, RULE, true);
    events.forEach(learner::learn);
    InferredSchema shape = InferredSchema.fromJson(learner.schema().toJson());
    assertThat(shape).isEqualTo(learner.schema());
    assertThat(events)
        .as("what has been learned fits")
        .allMatch(new SchemaInferrer(name, shape, RULE, true)::fits);
    EventTable table = new EventTable(name, shape, RULE);
    Map<String, String> types = new LinkedHashMap<>();
    List<Projection.Output> outputs = new ArrayList<>();
    for (SourceColumn column : table.columns()) {
      types.put(column.name(), column.type().toString());
      outputs.add(new Projection.Output(column, column.type(), null, outputs.size()));
    }

    try (BufferAllocator allocator = new RootAllocator();
        ChangeBatch batch =
            ChangeBatch.standalone(
                outputs.stream().map(Projection.Output::type).toList(), allocator)) {
      EventRowWriter writer =
          new EventRowWriter(
              new Projection(table, outputs),
              RowBatcher.ofCopy(outputs, Integer.MAX_VALUE, () -> batch, full -> full));
      events.forEach(event -> writer.write(event, 0));
      return new DecodedRows(types, BatchRows.of(batch));
    }
  }

  List<String> lines() {
    return rows.stream()
        .map(row -> row.stream().map(String::valueOf).collect(joining("|")))
        .toList();
  }
}
