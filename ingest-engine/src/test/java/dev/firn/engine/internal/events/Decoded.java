package dev.firn.engine.internal.events;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.engine.internal.BatchRows;
import dev.firn.engine.internal.events.format.ChangeEvent;
import dev.firn.engine.internal.events.format.EventFormat;
import dev.firn.engine.internal.events.format.Message;
import dev.firn.engine.internal.events.shape.EventTable;
import dev.firn.engine.internal.events.shape.Learner;
import dev.firn.engine.internal.events.shape.RowWriter;
import dev.firn.engine.internal.events.shape.Shape;
import dev.firn.engine.internal.settings.Compatibility;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.Projection;
import dev.firn.engine.internal.source.SourceColumn;
import dev.firn.engine.internal.source.TableName;
import dev.firn.source.column.RowBatcher;
import dev.firn.writer.internal.ChangeBatch;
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
record Decoded(Map<String, String> types, List<List<Object>> rows) {
  private static final TableRule RULE = TableRule.plain("*", null, Compatibility.NONE, "test");

  /** Takes single quotes for double. */
  static Decoded of(String format, String... lines) {
    return of(
        format, Arrays.stream(lines).map(line -> Message.of(line.replace('\'', '"'))).toList());
  }

  static Decoded of(String format, List<Message> messages) {
    EventFormat decoder = EventFormat.named(format, Optional.empty());
    List<ChangeEvent> events =
        messages.stream()
            .map(decoder::decode)
            .filter(event -> event != null && event.kind() != ChangeEvent.Kind.TRUNCATE)
            .toList();
    if (events.isEmpty()) {
      return new Decoded(Map.of(), List.of());
    }
    TableName name = events.get(0).table();
    Learner learner = new Learner(name, Shape.EMPTY, RULE, true);
    events.forEach(learner::learn);
    Shape shape = Shape.fromJson(learner.shape().toJson());
    assertThat(shape).isEqualTo(learner.shape());
    assertThat(events)
        .as("what has been learned fits")
        .allMatch(new Learner(name, shape, RULE, true)::fits);
    EventTable table = new EventTable(name, shape, RULE);
    Map<String, String> types = new LinkedHashMap<>();
    List<Projection.Output> outputs = new ArrayList<>();
    for (SourceColumn column : table.columns()) {
      types.put(column.name(), column.type().toString());
      outputs.add(new Projection.Output(column, column.type(), null, outputs.size()));
    }

    try (BufferAllocator allocator = new RootAllocator();
        ChangeBatch batch =
            ChangeBatch.loose(outputs.stream().map(Projection.Output::type).toList(), allocator)) {
      RowWriter writer =
          new RowWriter(
              new Projection(table, outputs),
              RowBatcher.ofCopy(outputs, Integer.MAX_VALUE, () -> batch, full -> full));
      events.forEach(event -> writer.write(event, 0));
      return new Decoded(types, BatchRows.of(batch));
    }
  }

  List<String> lines() {
    return rows.stream()
        .map(row -> row.stream().map(String::valueOf).collect(joining("|")))
        .toList();
  }
}
