package dev.firn.catalog.table;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;

/** The columns that Firn adds to a table, and what they say about the table. */
public final class FirnColumns {
  public static final String RESCUED = "_rescued";
  public static final String DELETED = "_firn_deleted";

  public static final String OPERATION = "_change_operation_type";
  public static final String PROCESSED_AT = "_upstream_event_processed_ts_ms";
  public static final String SHARD = "db_shard_source_partition";
  public static final String ORIGIN_TIME = "_event_origin_ts_ms";
  public static final String TRANSACTION = "_event_tx_id";
  public static final String LSN = "_event_lsn";
  public static final String XMIN = "_event_xmin";
  public static final String SEQUENCE = "_firn_seq";

  public static final String EVENT = "__commit_event";
  public static final String EVENT_TIME = "__event_timestamp";
  public static final String EVENT_NUMBER = "__event_number";
  public static final String UNCHANGED = "__unchanged_columns";
  public static final String SNAPSHOT = "__snapshot_id";

  /** The table property with the ids of the fields that identify a row, in their order. */
  public static final String KEY_PROPERTY = "firn.key-field-ids";

  /** A column to be added, which has no id yet. */
  public record Column(String name, Type type) {}

  /** The metadata columns, which say when and how a row last changed. */
  public static final List<Column> METADATA_COLUMNS =
      List.of(
          new Column(OPERATION, Types.StringType.get()),
          new Column(PROCESSED_AT, Types.StringType.get()),
          new Column(SHARD, Types.StringType.get()),
          new Column(ORIGIN_TIME, Types.LongType.get()),
          new Column(TRANSACTION, Types.LongType.get()),
          new Column(LSN, Types.LongType.get()),
          new Column(XMIN, Types.LongType.get()),
          new Column(SEQUENCE, Types.LongType.get()));

  /** The columns that a table of events has in addition. */
  public static final List<Column> EVENT_COLUMNS =
      List.of(
          new Column(EVENT, Types.StringType.get()),
          new Column(EVENT_TIME, Types.TimestampType.withZone()),
          new Column(EVENT_NUMBER, Types.LongType.get()),
          new Column(UNCHANGED, Types.ListType.ofOptional(0, Types.StringType.get())));

  private FirnColumns() {}

  /** A new {@link #RESCUED} field, which takes the three ids after {@code lastId}. */
  public static NestedField rescuedFieldAfter(int lastId) {
    Type text = Types.StringType.get();
    return NestedField.optional(
        lastId + 1, RESCUED, Types.MapType.ofOptional(lastId + 2, lastId + 3, text, text));
  }

  /**
   * Whether the table has the metadata columns. It tests {@link #SEQUENCE}, because a source may
   * have columns with the other names.
   */
  public static boolean hasMetadata(Schema schema) {
    return schema.asStruct().field(SEQUENCE) != null;
  }

  public static boolean isEventLog(Schema schema) {
    return schema.asStruct().field(EVENT_NUMBER) != null;
  }

  /** The ids of the fields that describe a row's change, rather than the row. */
  public static Set<Integer> metadataFieldIds(Schema schema) {
    return Stream.concat(
            hasMetadata(schema) ? METADATA_COLUMNS.stream() : Stream.empty(),
            isEventLog(schema) ? EVENT_COLUMNS.stream() : Stream.empty())
        .flatMap(column -> Stream.ofNullable(schema.asStruct().field(column.name)))
        .map(NestedField::fieldId)
        .collect(Collectors.toSet());
  }

  /** The fields that identify a row under one of a table's schemas; none if it has no key. */
  public static List<NestedField> keyFields(Schema schema, Map<String, String> properties) {
    if (isEventLog(schema)) {
      return List.of(schema.asStruct().field(EVENT_NUMBER));
    }
    List<Integer> ids =
        Arrays.stream(properties.getOrDefault(KEY_PROPERTY, "").split(",", -1))
            .filter(id -> !id.isEmpty())
            .map(Integer::valueOf)
            .toList();
    // The property describes the current key. Identifier fields belong to the schema, but cannot
    // express every key. So the property is used unless this schema contradicts it.
    Set<Integer> identifiers = schema.identifierFieldIds();
    if (ids.stream().anyMatch(id -> schema.findField(id) == null)
        || (!identifiers.isEmpty() && !identifiers.equals(Set.copyOf(ids)))) {
      ids = identifiers.stream().sorted().toList();
    }
    return ids.stream().map(schema::findField).toList();
  }
}
