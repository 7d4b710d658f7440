package dev.firn.feed;

import static java.util.stream.Collectors.joining;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.FirnColumns;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;

/**
 * The fields that a feed reads, and those that it gives.
 *
 * @param compared the fields in which a row must differ to count as changed
 * @param key the fields that pair a removed row with an added one: all of them where the table has
 *     no key
 */
record FeedColumns(
    Schema table,
    List<NestedField> selected,
    List<NestedField> compared,
    List<NestedField> key,
    boolean keyed) {
  private static final int FIRST_FEED_FIELD_ID = Integer.MAX_VALUE - 1000;
  private static final List<String> FEED_COLUMNS =
      List.of(FirnColumns.EVENT, FirnColumns.EVENT_TIME, FirnColumns.SNAPSHOT);

  /**
   * Takes the table's key, which may be empty, and the selected names, or none for every column.
   */
  static FeedColumns of(Schema schema, List<NestedField> key, List<String> names) {
    List<NestedField> selected =
        fields(
            schema.columns(),
            names.isEmpty() ? schema.columns().stream().map(NestedField::name).toList() : names);
    return new FeedColumns(
        schema,
        selected,
        values(schema, selected),
        key.isEmpty() ? values(schema, schema.columns()) : key,
        !key.isEmpty());
  }

  /** Gives only some of the selected fields, and compares the same ones as before. */
  FeedColumns project(List<String> names) {
    return new FeedColumns(table, fields(selected, names), compared, key, keyed);
  }

  /** Its {@link #read} fields are the first of these columns' own. */
  FeedColumns comparingOnlySelected() {
    return new FeedColumns(
        table, selected, compared.stream().filter(selected::contains).toList(), key, keyed);
  }

  /**
   * The fields that an event is written from: the selected ones, then a row's own type and time.
   */
  List<NestedField> written() {
    Set<NestedField> fields = new LinkedHashSet<>(selected);
    if (FirnColumns.hasMetadata(table)) {
      addIfPresent(FirnColumns.ORIGIN_TIME, fields);
    }
    if (FirnColumns.isEventLog(table)) {
      addIfPresent(FirnColumns.EVENT, fields);
      addIfPresent(FirnColumns.EVENT_TIME, fields);
    }
    return List.copyOf(fields);
  }

  /** The {@link #written} fields, then those that are needed to tell rows apart. */
  List<NestedField> read() {
    Set<NestedField> fields = new LinkedHashSet<>(written());
    fields.addAll(key);
    addIfPresent(FirnColumns.RESCUED, fields);
    fields.addAll(compared);
    return List.copyOf(fields);
  }

  /** The selected fields, then the event, its time and its snapshot. */
  Schema output() {
    return new Schema(
        Stream.concat(
                selected.stream().map(NestedField::asOptional),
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

  /** The place of one of Firn's fields among those that are written, or -1. */
  int metadataColumnIndex(String name) {
    NestedField field = table.asStruct().field(name);
    return field != null && FirnColumns.metadataFieldIds(table).contains(field.fieldId())
        ? written().indexOf(field)
        : -1;
  }

  private static List<NestedField> values(Schema schema, List<NestedField> fields) {
    Set<Integer> stamps = FirnColumns.metadataFieldIds(schema);
    return fields.stream().filter(field -> !stamps.contains(field.fieldId())).toList();
  }

  private void addIfPresent(String name, Set<NestedField> fields) {
    Stream.ofNullable(table.asStruct().field(name)).forEach(fields::add);
  }

  /** The named fields, apart from those that the feed adds itself. */
  private static List<NestedField> fields(List<NestedField> all, List<String> names) {
    Types.StructType byName = Types.StructType.of(all);
    Set<NestedField> fields = new LinkedHashSet<>();
    for (String name : names) {
      if (FEED_COLUMNS.contains(name)) {
        continue;
      }
      NestedField field = byName.field(name);
      if (field == null) {
        throw new FirnException.BadSettings(
            "The table has no column %s. It has %s."
                .formatted(name, all.stream().map(NestedField::name).collect(joining(", "))));
      }
      fields.add(field);
    }
    return List.copyOf(fields);
  }
}
