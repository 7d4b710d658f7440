package dev.firn.flink;

import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.FieldType;
import dev.firn.events.format.Fields;
import dev.firn.source.table.TableName;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.jspecify.annotations.Nullable;

/**
 * One change to one row, for a {@link FirnSink}.
 *
 * <pre>{@code
 * Change.upsert("shop.orders").key("id", order.id()).set("total", order.total())
 * }</pre>
 *
 * <p>A value is null, or a Boolean, Integer, Long, Float, Double, BigDecimal, String, byte[], UUID,
 * LocalDate, LocalTime, LocalDateTime or Instant, or an array of one of those classes. Its class
 * gives a new column its type; a BigDecimal gives {@code decimal(38,9)} unless the pipeline file
 * declares another. Not thread-safe.
 */
public final class Change {
  private static final int BYTES_PER_VALUE = 32;
  private static final Map<String, TableName> TABLES = new ConcurrentHashMap<>();

  private static final Map<Class<?>, Type> SCALARS =
      Map.ofEntries(
          Map.entry(Boolean.class, Types.BooleanType.get()),
          Map.entry(Integer.class, Types.IntegerType.get()),
          Map.entry(Long.class, Types.LongType.get()),
          Map.entry(Float.class, Types.FloatType.get()),
          Map.entry(Double.class, Types.DoubleType.get()),
          Map.entry(BigDecimal.class, FieldType.ANY_DECIMAL),
          Map.entry(String.class, Types.StringType.get()),
          Map.entry(byte[].class, Types.BinaryType.get()),
          Map.entry(UUID.class, Types.UUIDType.get()),
          Map.entry(LocalDate.class, Types.DateType.get()),
          Map.entry(LocalTime.class, Types.TimeType.get()),
          Map.entry(LocalDateTime.class, Types.TimestampType.withoutZone()),
          Map.entry(Instant.class, Types.TimestampType.withZone()));
  private static final Map<Class<?>, FieldType> TYPES = new HashMap<>();

  static {
    SCALARS.forEach(
        (scalar, type) -> {
          TYPES.put(scalar, FieldType.declared(type));
          TYPES.put(scalar.arrayType(), FieldType.declared(Types.ListType.ofOptional(0, type)));
        });
  }

  private final TableName table;
  private final ChangeEvent.Kind kind;
  private final Fields fields = new Fields();
  private final List<String> key = new ArrayList<>(1);
  private int bytes;

  private Change(String table, ChangeEvent.Kind kind) {
    TableName known = TABLES.get(table);
    this.table = known != null ? known : TABLES.computeIfAbsent(table, Change::parse);
    this.kind = kind;
  }

  /**
   * A new row. In a table with a key it is an upsert.
   *
   * @param table as {@code schema.table}, which the rules of the pipeline file match
   */
  public static Change insert(String table) {
    return new Change(table, ChangeEvent.Kind.INSERT);
  }

  /** A row's whole new state: a column that is not set becomes null. */
  public static Change upsert(String table) {
    return new Change(table, ChangeEvent.Kind.UPDATE);
  }

  /** Some of a row's columns: one that is not set keeps its value. */
  public static Change patch(String table) {
    return new Change(table, ChangeEvent.Kind.PATCH);
  }

  /** Removes the row with the key, or from a table without a key one row with these values. */
  public static Change delete(String table) {
    return new Change(table, ChangeEvent.Kind.DELETE);
  }

  /** Sets a column of the key. A table's first change decides which those are. */
  public Change key(String column, Object value) {
    key.add(column);
    return set(column, value);
  }

  /**
   * Sets a column.
   *
   * @throws IllegalArgumentException if it is set already, or the value is of no known class
   */
  public Change set(String column, @Nullable Object value) {
    FieldType type = value == null ? null : TYPES.get(value.getClass());
    if (value != null && type == null) {
      throw new IllegalArgumentException(
          "%s.%s cannot take a %s. Give it as a number, a string or a java.time value."
              .formatted(table, column, value.getClass().getName()));
    }
    try {
      fields.add(column, plain(value), type);
    } catch (BadEventException e) {
      throw new IllegalArgumentException(
          "A change to %s is bad: %s.".formatted(table, e.reason()), e);
    }
    return this;
  }

  /** Names the table and the columns, and no value. */
  @Override
  public String toString() {
    return kind + " " + table + " " + fields.names();
  }

  ChangeEvent toEvent(ChangeOrigin origin) {
    boolean removes = kind == ChangeEvent.Kind.DELETE;
    return new ChangeEvent(
        table, kind, removes ? fields : Fields.NONE, removes ? Fields.NONE : fields, key, origin);
  }

  /** About how much memory it takes. */
  int bytes() {
    return bytes;
  }

  /** Arrays are copied, since a change may wait while its maker reuses them. */
  private @Nullable Object plain(@Nullable Object value) {
    bytes += BYTES_PER_VALUE + (value instanceof String text ? text.length() : 0);
    if (value instanceof byte[] binary) {
      bytes += binary.length;
      return ByteBuffer.wrap(binary.clone());
    }
    if (value instanceof Object[] elements) {
      return Arrays.stream(elements).map(this::plain).toList();
    }
    return value instanceof Integer whole ? (Object) whole.longValue() : value;
  }

  private static TableName parse(String name) {
    String[] parts = name.split("\\.", 2);
    if (parts.length < 2 || parts[0].isEmpty() || parts[1].isEmpty()) {
      throw new IllegalArgumentException(
          "A table's name must be schema.table, and " + name + " is not.");
    }
    return new TableName(parts[0], parts[1]);
  }
}
