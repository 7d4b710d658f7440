package dev.firn.source.column;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.time.temporal.ChronoUnit.MICROS;
import static java.util.Objects.requireNonNull;

import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.JsonPatch;
import dev.firn.source.table.Mask;
import dev.firn.source.table.Projection;
import dev.firn.source.table.SourceTable;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.util.List;
import java.util.UUID;
import java.util.function.Consumer;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BaseVariableWidthVector;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.BitVector;
import org.apache.arrow.vector.DateDayVector;
import org.apache.arrow.vector.DecimalVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.FixedSizeBinaryVector;
import org.apache.arrow.vector.Float4Vector;
import org.apache.arrow.vector.Float8Vector;
import org.apache.arrow.vector.IntVector;
import org.apache.arrow.vector.TimeMicroVector;
import org.apache.arrow.vector.TimeStampVector;
import org.apache.arrow.vector.VarBinaryVector;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.jspecify.annotations.Nullable;

/**
 * Writes one column of the current row of a {@link RowBatcher}. A source makes one call for each
 * value, by the type that the value has in the source. A column that gets no call is null.
 *
 * <p>The column may have another type, so every call does one of three things:
 *
 * <ul>
 *   <li>If the column's type holds the value exactly, it is stored.
 *   <li>If not, it is <i>rescued</i>: its text is kept in the row's {@code _rescued} column, and
 *       the column gets the nearest value that it can hold, or null. {@link ValueFitter} decides.
 *   <li>If the column is masked, it gets the hash of the value's text.
 * </ul>
 *
 * <p>A value's text is that of {@link ValueText}, unless the source has its own and so goes through
 * {@link #write(ValueParser, byte[], int, int)}. A typed call with a value of the column's own type
 * makes no object, but for a decimal of over 18 digits. Not thread-safe.
 */
public final class ColumnWriter {
  private static final TextValue INFINITY = () -> "infinity";
  private static final TextValue MINUS_INFINITY = () -> "-infinity";

  private final Projection.Output output;
  private final Mask.@Nullable Hasher hasher;

  private final Type primitiveType;

  private final boolean takesAnyString;
  private final int decimalScale;
  private final long unscaledLimit;
  private final boolean zonedColumn;
  private final ByteBuffer uuid = ByteBuffer.allocate(2 * Long.BYTES);
  private boolean neverNull;
  private @Nullable ChangeBatch batch;

  /** The column's vector, or while a list is open that of its elements. */
  private @Nullable FieldVector vector;

  private boolean inList;
  private int firstElement;
  private int element;

  /** While a parser runs, a misfit is only noted: the text to rescue is that of the whole value. */
  private boolean parsing;

  private boolean parsedExactly;

  ColumnWriter(Projection.Output output) {
    this.output = output;
    hasher = output.mask() == null ? null : output.mask().newHasher();
    Type type = output.type();
    primitiveType = type.isListType() ? type.asListType().elementType() : type;
    takesAnyString =
        primitiveType.typeId() == Type.TypeID.STRING && hasher == null && !output.numberText();
    zonedColumn = primitiveType.equals(Types.TimestampType.withZone());
    decimalScale = primitiveType instanceof Types.DecimalType decimal ? decimal.scale() : 0;
    unscaledLimit =
        primitiveType instanceof Types.DecimalType decimal
            ? UnscaledLongs.powerOfTen(Math.min(decimal.precision(), UnscaledLongs.MAX_DIGITS))
            : 0;
  }

  /** What a column holds after one value is written, for {@link SourceTable#initialValue}. */
  public static SourceTable.InitialValue initialValue(
      Projection.Output output, Consumer<ColumnWriter> write) {
    ColumnWriter column =
        new ColumnWriter(
            new Projection.Output(
                output.column(), output.type(), output.mask(), 0, output.numberText()));
    try (BufferAllocator allocator = new RootAllocator();
        ChangeBatch batch = ChangeBatch.standalone(List.of(output.type()), allocator)) {
      column.attach(batch);
      write.accept(column);
      batch.endRow(ChangeBatch.Operation.INSERT);
      return new SourceTable.InitialValue(
          VectorValues.get(batch.sealedVectors().get(0), 0), batch.rescuedValues() == 0);
    }
  }

  public Projection.Output output() {
    return output;
  }

  /** The column's type, or for a list that of its elements. */
  public Type primitiveType() {
    return primitiveType;
  }

  /**
   * From now on, a rescued value that would leave the column null leaves a zero or the like. That
   * is for a key's column, where the rescued text tells such keys apart.
   */
  public void avoidNulls() {
    neverNull = true;
  }

  /** The log does not carry the value, because it is as it was. The row keeps its old value. */
  public void markUnchanged() {
    batch().markAbsent(output.batchColumn());
  }

  /**
   * Edits the JSON text that the row has. A masked column becomes null instead, because a hash
   * cannot be edited and the old one would be wrong; so does a list.
   */
  public void patch(JsonPatch patch) {
    if (hasher == null && output.type().isPrimitiveType()) {
      batch().patch(output.batchColumn(), patch);
    }
  }

  public void writeBoolean(boolean value) {
    if (vector instanceof BitVector bits) {
      bits.setSafe(index(), value ? 1 : 0);
    } else {
      fit(value, false);
    }
  }

  public void writeLong(long value) {
    if (vector instanceof BigIntVector longs) {
      longs.setSafe(index(), value);
    } else if (vector instanceof IntVector ints && value == (int) value) {
      ints.setSafe(index(), (int) value);
    } else {
      fit(value, false);
    }
  }

  public void writeFloat(float value) {
    if (vector instanceof Float4Vector floats) {
      floats.setSafe(index(), value);
    } else if (vector instanceof Float8Vector) {
      writeDouble(value);
    } else {
      fit(value, false);
    }
  }

  public void writeDouble(double value) {
    if (vector instanceof Float8Vector doubles) {
      doubles.setSafe(index(), value);
    } else {
      fit(value, false);
    }
  }

  /** The number {@code unscaled} divided by ten to the {@code scale}. */
  public void writeDecimal(long unscaled, int scale) {
    if (vector instanceof DecimalVector decimals
        && scale == decimalScale
        && unscaled > -unscaledLimit
        && unscaled < unscaledLimit) {
      decimals.setSafe(index(), unscaled);
    } else {
      writeDecimal(BigDecimal.valueOf(unscaled, scale));
    }
  }

  /** A column that such a number outgrows becomes a wider decimal or a string, never a double. */
  public void writeDecimal(BigDecimal value) {
    fit(value, true);
  }

  /** Takes days since 1970. */
  public void writeDate(int days) {
    if (vector instanceof DateDayVector dates) {
      dates.setSafe(index(), days);
    } else {
      fit(LocalDate.ofEpochDay(days), false);
    }
  }

  /** Takes microseconds since midnight. What is no time of day, such as 24:00:00, is rescued. */
  public void writeTime(long micros) {
    if (micros < 0 || micros >= ValueFitter.DAY_MICROS) {
      rescue(Duration.of(micros, MICROS));
    } else if (vector instanceof TimeMicroVector times) {
      times.setSafe(index(), micros);
    } else {
      fit(LocalTime.ofNanoOfDay(micros * 1000), false);
    }
  }

  /**
   * Takes microseconds since 1970.
   *
   * @param zoned whether it is an instant, counted in UTC, rather than a local time
   */
  public void writeTimestamp(long micros, boolean zoned) {
    long max = ValueFitter.maxMicros(zoned);
    if (vector instanceof TimeStampVector timestamps
        && zoned == zonedColumn
        && micros >= -max
        && micros <= max) {
      timestamps.setSafe(index(), micros);
    } else {
      Instant time = Instant.EPOCH.plus(micros, MICROS);
      fit(zoned ? time : LocalDateTime.ofInstant(time, ZoneOffset.UTC), false);
    }
  }

  /** A date or timestamp before or after all others. The column shows the year 1 or 9999. */
  public void writeInfinity(boolean negative) {
    fit(negative ? MINUS_INFINITY : INFINITY, false);
  }

  public void writeUuid(long highBits, long lowBits) {
    if (vector instanceof FixedSizeBinaryVector uuids) {
      uuids.setSafe(index(), uuid.putLong(0, highBits).putLong(Long.BYTES, lowBits).array());
    } else {
      fit(new UUID(highBits, lowBits), false);
    }
  }

  public void writeUtf8(byte[] bytes, int from, int to) {
    if (takesAnyString && vector instanceof BaseVariableWidthVector) {
      setBytes(bytes, from, to);
    } else {
      fit(new String(bytes, from, to - from, UTF_8), false);
    }
  }

  public void writeBinary(byte[] bytes, int from, int to) {
    if (vector instanceof VarBinaryVector) {
      setBytes(bytes, from, to);
    } else {
      fit(ByteBuffer.wrap(bytes, from, to - from), false);
    }
  }

  /**
   * For a source that has its values as objects anyway: null, or what {@link ValueFitter} takes. A
   * {@link BigDecimal} with a fraction counts as a JSON number, which may stand for a double.
   */
  public void writeObject(@Nullable Object value) {
    if (value instanceof Long whole) {
      writeLong(whole);
    } else if (value instanceof String
        && takesAnyString
        && vector instanceof BaseVariableWidthVector) {
      set(value);
    } else if (value != null) {
      fit(value, false);
    }
  }

  /** Writes a value whose bytes are the text to mask or rescue. */
  public void write(ValueParser parser, byte[] bytes, int from, int to) {
    write(parser, null, bytes, from, to);
  }

  /**
   * Writes a value in a wire form.
   *
   * @param printer is asked for the text only to mask or rescue it; null if the bytes are that text
   * @throws IllegalArgumentException if the parser refuses the bytes; the row is then unusable
   */
  public void write(
      ValueParser parser, ValueParser.@Nullable Printer printer, byte[] bytes, int from, int to) {
    if (hasher != null) {
      set(
          printer == null
              ? hasher.hash(bytes, from, to)
              : hasher.hash(printer.print(bytes, from, to)));
      return;
    }
    parsing = true;
    parsedExactly = true;
    parser.parse(bytes, from, to, this);
    parsing = false;
    if (!parsedExactly) {
      keepText(
          printer == null
              ? new String(bytes, from, to - from, UTF_8)
              : printer.print(bytes, from, to),
          primitiveType.typeId() == Type.TypeID.DECIMAL,
          false);
    }
  }

  /** For a parser: the value is rescued, because no typed call takes it, as with NaN. */
  public void markUnfit() {
    parsedExactly = false;
  }

  /** For a parser of a list column. Until {@link #endList}, the typed calls write elements. */
  public void startList() {
    ListVector list = (ListVector) batch().vector(output.batchColumn());
    firstElement = list.startNewValue(batch().size());
    element = firstElement - 1;
    vector = list.getDataVector();
    inList = true;
  }

  /** Adds an element, which is null unless a typed call follows. */
  public void nextElement() {
    element++;
  }

  public void endList() {
    ListVector list = (ListVector) batch().vector(output.batchColumn());
    list.endValue(batch().size(), element + 1 - firstElement);
    vector = list;
    inList = false;
  }

  /** Rescues or masks a value even if the column's type could hold it. */
  public void rescue(Object value) {
    if (hasher != null) {
      fit(value, false);
    } else {
      rescue(value, false);
    }
  }

  /** Goes on in another batch, or with null lets go of the last one. */
  void attach(@Nullable ChangeBatch next) {
    batch = next;
    vector = next == null ? null : next.vector(output.batchColumn());
    parsing = false;
    inList = false;
  }

  void setBytes(byte[] bytes, int from, int to) {
    ((BaseVariableWidthVector) requireNonNull(vector)).setSafe(index(), bytes, from, to - from);
  }

  /** Every value that a typed call cannot store as it is comes here. */
  private void fit(Object value, boolean declaredDecimal) {
    Object held;
    if (hasher != null) {
      held = hasher.hash(ValueText.of(value));
    } else if (output.numberText()) {
      held = ValueText.ofNumbers(value, type());
    } else {
      held = ValueFitter.exact(value, type());
    }
    if (held != null) {
      set(held);
    } else {
      rescue(value, declaredDecimal);
    }
  }

  private void rescue(Object value, boolean declaredDecimal) {
    if (parsing) {
      markUnfit();
    } else {
      boolean numbers = !output.numberText() && (value instanceof Number || value instanceof List);
      boolean decimal =
          value instanceof BigDecimal number && (declaredDecimal || number.scale() == 0);
      keepText(ValueText.of(value), numbers, !decimal);
    }
    Object nearest = ValueFitter.nearest(value, type());
    set(nearest == null && neverNull ? ValueFitter.placeholder(value, type()) : nearest);
  }

  /** The engine looks at rescued numbers, to give their column a type that holds them. */
  private void keepText(String text, boolean numbers, boolean floating) {
    if (numbers) {
      batch().rescue(new ChangeBatch.RescuedNumber(output.batchColumn(), text, floating));
    } else {
      batch().rescue(output.batchColumn(), text);
    }
  }

  private void set(@Nullable Object held) {
    int index = index();
    if (held instanceof Long whole) {
      VectorValues.setLong(requireNonNull(vector), index, whole);
    } else {
      VectorValues.set(requireNonNull(vector), index, held);
    }
  }

  private Type type() {
    return inList ? primitiveType : output.type();
  }

  private int index() {
    return inList ? element : batch().size();
  }

  private ChangeBatch batch() {
    return requireNonNull(batch, "RowBatcher.startRow comes before a row's values");
  }
}
