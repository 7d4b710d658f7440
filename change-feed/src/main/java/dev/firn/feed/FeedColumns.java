package dev.firn.feed;

import static java.util.stream.Collectors.joining;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.FirnColumns;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;

/**
 * The fields that a feed reads, and those that it gives.
 *
 * @param read the selected fields first, then those that are needed to tell rows apart
 * @param key the fields that pair a removed row with an added one: all of them where the table has
 *     no key
 */
record FeedColumns(
    Schema table, List<NestedField> read, int selected, List<NestedField> key, boolean keyed) {
  private static final int FIRST_FEED_FIELD_ID = Integer.MAX_VALUE - 1000;
  private static final List<String> FEED_COLUMNS =
      List.of(FirnColumns.EVENT, FirnColumns.EVENT_TIME, FirnColumns.SNAPSHOT);

  /** Takes the selected names, or none for every column. */
  static FeedColumns of(Schema schema, Map<String, String> properties, List<String> names) {
    Set<NestedField> read = new LinkedHashSet<>(names.isEmpty() ? schema.columns() : List.of());
    names.stream()
        .filter(name -> !FEED_COLUMNS.contains(name))
        .forEach(name -> read.add(field(schema, name)));
    read.removeIf(field -> FEED_COLUMNS.contains(field.name()));
    int selected = read.size();
    List<NestedField> key = FirnColumns.keyFields(schema, properties);
    boolean keyed = !key.isEmpty();
    if (!keyed) {
      key = values(schema, schema.columns());
    }
    read.addAll(key);
    List<String> needed = new ArrayList<>(List.of(FirnColumns.RESCUED));
    if (FirnColumns.hasMetadata(schema)) {
      needed.add(FirnColumns.ORIGIN_TIME);
    }
    if (FirnColumns.isEventLog(schema)) {
      needed.addAll(List.of(FirnColumns.EVENT, FirnColumns.EVENT_TIME));
    }
    needed.stream().map(schema.asStruct()::field).filter(Objects::nonNull).forEach(read::add);
    return new FeedColumns(schema, List.copyOf(read), selected, key, keyed);
  }

  /** The selected fields, then the event, its time and its snapshot. */
  Schema output() {
    return new Schema(
        Stream.concat(
                read.subList(0, selected).stream().map(NestedField::asOptional),
                Stream.of(
                    NestedField.required(
                        FIRST_FEED_FIELD_ID, FirnColumns.EVENT, Types.StringType.get()),
                    NestedField.required(
                        FIRST_FEED_FIELD_ID + 1,
                        FirnColumns.EVENT_TIME,
                        Types.TimestampType.withZone()),
                    NestedField.required(
                        FIRST_FEED_FIELD_ID + 2, FirnColumns.SNAPSHOT, Types.LongType.get())))
            .toList());
  }

  /** The fields in which a row must differ to count as changed. */
  List<NestedField> compared() {
    return values(table, read.subList(0, selected));
  }

  /** The place of one of Firn's fields among those that are read, or -1. */
  int metadataColumnIndex(String name) {
    NestedField field = table.asStruct().field(name);
    return field != null && FirnColumns.metadataFieldIds(table).contains(field.fieldId())
        ? read.indexOf(field)
        : -1;
  }

  private static List<NestedField> values(Schema schema, List<NestedField> fields) {
    Set<Integer> stamps = FirnColumns.metadataFieldIds(schema);
    return fields.stream().filter(field -> !stamps.contains(field.fieldId())).toList();
  }

  private static NestedField field(Schema schema, String name) {
    NestedField field = schema.asStruct().field(name);
    if (field == null) {
      throw new FirnException.BadSettings(
          "The table has no column %s. It has %s."
              .formatted(
                  name, schema.columns().stream().map(NestedField::name).collect(joining(", "))));
    }
    return field;
  }
}
