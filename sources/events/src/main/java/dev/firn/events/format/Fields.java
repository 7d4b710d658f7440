package dev.firn.events.format;

import dev.firn.source.column.TextValue;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Named values in the order that they came in. A value is null, {@link #UNCHANGED}, {@link
 * JsonEdits}, a Boolean, Long, BigDecimal, Float, Double, String, ByteBuffer, UUID, LocalDate,
 * LocalTime, LocalDateTime or Instant, a List of those, {@link JsonText}, {@link ObjectId} or
 * {@link Unfit}.
 */
public final class Fields {
  public static final Fields NONE = new Fields();

  /** Stands for a value that the event does not carry, because it is as it was. */
  public static final Object UNCHANGED = new Object();

  /** The most fields in a row, and columns in a table. */
  public static final int MAX_FIELDS = 2000;

  /** A document or an array, as compact JSON. */
  public record JsonText(String json) implements TextValue {
    @Override
    public String text() {
      return json;
    }

    @Override
    public boolean isJson() {
      return true;
    }
  }

  /** A value of the field's type that Iceberg's type for it lacks, such as NaN or infinity. */
  public record Unfit(String text) implements TextValue {}

  /** An ObjectId of MongoDB, which differs from the string of its digits. */
  public record ObjectId(String text) implements TextValue {}

  private static final int INITIAL_CAPACITY = 12;

  private String[] names = new String[INITIAL_CAPACITY];
  private @Nullable Object[] values = new Object[INITIAL_CAPACITY];
  private @Nullable FieldType @Nullable [] types;
  private @Nullable BitSet placeholders;
  private @Nullable RowSchema schema;
  private int size;

  /** A bit for each name's hash, which spares most searches for a repeated name. */
  private long hashes;

  public int size() {
    return size;
  }

  public boolean isEmpty() {
    return size == 0;
  }

  public String name(int field) {
    return names[field];
  }

  public @Nullable Object value(int field) {
    return values[field];
  }

  /** What the event says of the type, beyond what the value shows. */
  public @Nullable FieldType type(int field) {
    return types == null ? null : types[field];
  }

  /** The row's schema, or null if the event has none. */
  public @Nullable RowSchema schema() {
    return schema;
  }

  void setSchema(RowSchema stated) {
    schema = stated;
  }

  public List<String> names() {
    return List.of(Arrays.copyOf(names, size));
  }

  /** The number of a field, or -1. */
  public int indexOf(String name) {
    if ((hashes & bit(name)) != 0) {
      for (int field = 0; field < size; field++) {
        if (names[field].equals(name)) {
          return field;
        }
      }
    }
    return -1;
  }

  /** A field's value, which is null also if there is no such field. */
  public @Nullable Object get(String name) {
    int field = indexOf(name);
    return field < 0 ? null : values[field];
  }

  public Fields add(String name, @Nullable Object value) {
    if (indexOf(name) >= 0) {
      throw new BadEventException("it has the field " + name + " twice");
    }
    if (size == names.length) {
      grow();
    }
    hashes |= bit(name);
    names[size] = name;
    values[size++] = value;
    return this;
  }

  public void add(String name, @Nullable Object value, @Nullable FieldType type) {
    add(name, value);
    set(size - 1, value, type);
  }

  public void set(int field, @Nullable Object value, @Nullable FieldType type) {
    values[field] = value;
    if (types == null && type != null) {
      types = new FieldType[names.length];
    }
    if (types != null) {
      types[field] = type;
    }
  }

  /** Whether a value is null, or what its sender puts where it does not know the real one. */
  public boolean mayBePlaceholder(int field) {
    return values[field] == null || (placeholders != null && placeholders.get(field));
  }

  void markPlaceholder(int field) {
    placeholders = placeholders == null ? new BitSet() : placeholders;
    placeholders.set(field);
  }

  public boolean hasUnchanged() {
    for (int field = 0; field < size; field++) {
      if (values[field] == UNCHANGED) {
        return true;
      }
    }
    return false;
  }

  /** Adds each of the other fields whose name is not here yet. */
  Fields fillFrom(Fields other) {
    for (int field = 0; field < other.size; field++) {
      if (indexOf(other.name(field)) < 0) {
        add(other.name(field), other.value(field), other.type(field));
      }
    }
    return this;
  }

  private void grow() {
    if (size == MAX_FIELDS) {
      throw new BadEventException("it has more than " + MAX_FIELDS + " fields in a row");
    }
    int capacity = Math.min(MAX_FIELDS, 2 * size);
    names = Arrays.copyOf(names, capacity);
    values = Arrays.copyOf(values, capacity);
    types = types == null ? null : Arrays.copyOf(types, capacity);
  }

  private static long bit(String name) {
    return 1L << ((name.hashCode() * 0x9E3779B9) >>> 26);
  }
}
