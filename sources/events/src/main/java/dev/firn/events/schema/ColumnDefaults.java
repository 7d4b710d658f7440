package dev.firn.events.schema;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.events.format.FieldType;
import dev.firn.events.format.Fields;
import dev.firn.events.format.RowSchema;
import dev.firn.source.column.ValueText;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The values that added columns have in the rows from before them, as far as the events' schemas
 * show that.
 *
 * <p>A column that is new as another vanishes may be that one under a new name, and its default is
 * then not what the old rows have. A schema never loses a column, so this also remembers which ones
 * the source has dropped earlier.
 */
public record ColumnDefaults(Map<String, Entry> columns) {
  public static final ColumnDefaults NONE = new ColumnDefaults(Map.of());

  /**
   * What is known of a column. One without an entry has always been there.
   *
   * @param since the time up to which an event may be from before the column
   * @param initial the text of its value in the rows from before it
   */
  public record Entry(long since, @Nullable String initial, boolean dropped) {}

  private static final Entry ALWAYS = new Entry(Long.MIN_VALUE, null, false);
  private static final Entry DROPPED = new Entry(Long.MIN_VALUE, null, true);

  static ColumnDefaults fromJson(JsonNode json) {
    Map<String, Entry> columns = new TreeMap<>();
    json.forEachEntry(
        (name, entry) ->
            columns.put(
                name,
                entry.isArray()
                    ? new Entry(entry.path(0).asLong(), entry.path(1).textValue(), false)
                    : DROPPED));
    return new ColumnDefaults(columns);
  }

  void writeTo(ObjectNode json) {
    columns.forEach(
        (name, entry) -> {
          if (entry.dropped) {
            json.put(name, "dropped");
          } else {
            json.putArray(name).add(entry.since).add(entry.initial);
          }
        });
  }

  /** A column's value in the rows from before it, as an event would have it. */
  @Nullable Object initial(InferredSchema.Column column) {
    String text = columns.getOrDefault(column.name(), ALWAYS).initial;
    return text == null ? null : DeclaredTypeReader.read(text, column.type().type(), "");
  }

  /** Without the defaults of hidden columns. */
  ColumnDefaults hiding(Predicate<String> hidden) {
    Map<String, Entry> next = new TreeMap<>(columns);
    next.replaceAll(
        (name, entry) -> hidden.test(name) ? new Entry(entry.since, null, entry.dropped) : entry);
    return new ColumnDefaults(next);
  }

  /**
   * What is known after an event with this schema.
   *
   * @param known the schema's columns before that event
   */
  ColumnDefaults after(
      Fields row, RowSchema schema, long millis, List<InferredSchema.Column> known) {
    List<String> names = known.stream().map(InferredSchema.Column::name).toList();
    List<String> fresh = row.names().stream().filter(name -> !names.contains(name)).toList();
    Map<String, Entry> next = new TreeMap<>(columns);
    boolean vanished = false;
    for (InferredSchema.Column column : known) {
      Entry entry = columns.getOrDefault(column.name(), ALWAYS);
      if (entry.dropped
          || column.type().equals(FieldType.UNKNOWN)
          || schema.names().contains(column.name())
          || row.indexOf(column.name()) >= 0) {
        continue;
      }
      vanished = true;
      if (millis > entry.since || (millis == entry.since && !fresh.isEmpty())) {
        next.put(column.name(), DROPPED);
      } else if (!fresh.isEmpty()) {
        // An older event, from another partition, may show the column's former name.
        next.put(column.name(), new Entry(entry.since, null, false));
      }
    }
    for (String name : fresh) {
      Object value = vanished ? null : schema.defaults().get(name);
      if (value != null || !known.isEmpty()) {
        next.put(
            name,
            new Entry(
                known.isEmpty() ? millis - 1 : millis,
                value == null ? null : ValueText.of(value),
                false));
      }
    }
    return new ColumnDefaults(next);
  }
}
