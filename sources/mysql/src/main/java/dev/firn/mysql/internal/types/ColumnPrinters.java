package dev.firn.mysql.internal.types;

import static java.util.stream.Collectors.joining;

import com.github.shyiko.mysql.binlog.event.deserialization.ColumnType;
import dev.firn.columnar.arrow.GrowableBytes;
import dev.firn.mysql.internal.connection.PacketCursor;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.function.LongFunction;

/** Turns the values of a copy and of the log into those of a {@link TextRow}. */
public final class ColumnPrinters {
  /** Sets a column to the value between two offsets. */
  @FunctionalInterface
  public interface ColumnPrinter {
    void print(byte[] bytes, int from, int to, TextRow row, int column);
  }

  /** Prints the value between two offsets. */
  @FunctionalInterface
  private interface BinlogFormat {
    void print(byte[] bytes, int from, int to, GrowableBytes out);
  }

  static final ColumnPrinter VERBATIM =
      (bytes, from, to, row, column) -> row.set(column, bytes, from, to);

  private ColumnPrinters() {}

  /**
   * For the text of {@link ColumnDefinition#selectExpression}, in the column's own character set.
   */
  public static ColumnPrinter ofCopy(ColumnDefinition definition, CharsetConverter charsets) {
    return definition.charset().isEmpty() ? VERBATIM : charsets.printer(definition.charset());
  }

  /**
   * For a column of a table map.
   *
   * @param label asks the server for the text of an enum's or a set's number
   * @throws IllegalArgumentException if the logged type does not fit the definition
   */
  public static ColumnPrinter ofLog(
      ColumnType type,
      int metadata,
      ColumnDefinition definition,
      CharsetConverter charsets,
      LongFunction<String> label) {

    ColumnDefinition.Kind kind = definition.kind();
    Set<ColumnType> fitting =
        switch (kind) {
          case INTEGER ->
              Set.of(
                  ColumnType.TINY,
                  ColumnType.SHORT,
                  ColumnType.INT24,
                  ColumnType.LONG,
                  ColumnType.LONGLONG);
          case YEAR -> Set.of(ColumnType.YEAR);
          case BIT -> Set.of(ColumnType.BIT);
          case DECIMAL -> Set.of(ColumnType.NEWDECIMAL);
          case REAL -> Set.of(ColumnType.FLOAT, ColumnType.DOUBLE);
          case DATE -> Set.of(ColumnType.DATE);
          case TIME -> Set.of(ColumnType.TIME_V2);
          case DATETIME -> Set.of(ColumnType.DATETIME_V2);
          case TIMESTAMP -> Set.of(ColumnType.TIMESTAMP_V2);
          case ENUM -> Set.of(ColumnType.ENUM);
          case SET -> Set.of(ColumnType.SET);
          case JSON -> Set.of(ColumnType.JSON);
          case TEXT, BINARY ->
              Set.of(
                  ColumnType.STRING,
                  ColumnType.VARCHAR,
                  ColumnType.BLOB,
                  ColumnType.GEOMETRY,
                  ColumnType.VECTOR);
          case UUID, INET4, INET6 -> Set.of(ColumnType.STRING);
          case UNKNOWN -> Set.of();
        };
    if (!fitting.contains(type)) {
      throw new IllegalArgumentException(
          "a column of type " + definition.declaredType() + " had another type for a while");
    }
    int padding = definition.padding();
    if (kind == ColumnDefinition.Kind.TEXT
        || (kind == ColumnDefinition.Kind.BINARY && padding == 0)) {
      return ofCopy(definition, charsets);
    }
    if (kind == ColumnDefinition.Kind.ENUM || kind == ColumnDefinition.Kind.SET) {
      return labels(definition, label);
    }
    BinlogFormat format =
        padding > 0 ? padded(kind, padding) : format(type, metadata, definition.isUnsigned());
    return (bytes, from, to, row, column) -> {
      format.print(bytes, from, to, row.scratch());
      row.setPrinted(column);
    };
  }

  private static BinlogFormat format(ColumnType type, int detail, boolean unsigned) {
    return switch (type) {
      case YEAR ->
          (bytes, from, to, out) ->
              MySqlValuePrinter.integer(
                  bytes[from] == 0 ? 0 : 1900 + (bytes[from] & 0xff), false, out);
      case BIT ->
          (bytes, from, to, out) ->
              MySqlValuePrinter.integer(PacketCursor.bigEndian(bytes, from, to - from), true, out);
      case NEWDECIMAL ->
          (bytes, from, to, out) ->
              MySqlValuePrinter.decimal(bytes, from, detail & 0xff, detail >> 8, out);
      case FLOAT ->
          (bytes, from, to, out) ->
              MySqlValuePrinter.text(
                  MySqlValuePrinter.real(Float.intBitsToFloat(GrowableBytes.intLe(bytes, from))),
                  out);
      case DOUBLE ->
          (bytes, from, to, out) ->
              MySqlValuePrinter.text(
                  MySqlValuePrinter.real(
                      Double.longBitsToDouble(GrowableBytes.longLe(bytes, from))),
                  out);
      case DATE ->
          (bytes, from, to, out) -> {
            long date = PacketCursor.littleEndian(bytes, from, 3);
            MySqlValuePrinter.date(date >> 9, date >> 5 & 15, date & 31, out);
          };
      case TIME_V2 ->
          (bytes, from, to, out) -> {
            // The time and its fraction are one number, stored with an offset to be positive.
            int fractionBits = 8 * (to - from - 3);
            long value =
                PacketCursor.bigEndian(bytes, from, to - from) - (0x800000L << fractionBits);
            long size = Math.abs(value);
            long packed =
                (size >> fractionBits << 24)
                    + micros(size & ((1L << fractionBits) - 1), to - from - 3);
            MySqlValuePrinter.time(value < 0 ? -packed : packed, detail, out);
          };
      case DATETIME_V2 ->
          (bytes, from, to, out) ->
              MySqlValuePrinter.dateTime(
                  ((PacketCursor.bigEndian(bytes, from, 5) - 0x8000000000L) << 24)
                      + micros(bytes, from + 5, to),
                  detail,
                  out);
      case TIMESTAMP_V2 ->
          (bytes, from, to, out) ->
              MySqlValuePrinter.timestamp(
                  PacketCursor.bigEndian(bytes, from, 4), micros(bytes, from + 4, to), detail, out);
      case JSON -> BinaryJsonPrinter::print;
      default ->
          (bytes, from, to, out) -> {
            int spare = unsigned ? 0 : Long.SIZE - 8 * (to - from);
            MySqlValuePrinter.integer(
                PacketCursor.littleEndian(bytes, from, to - from) << spare >> spare, unsigned, out);
          };
    };
  }

  private static BinlogFormat padded(ColumnDefinition.Kind kind, int padding) {
    return (bytes, from, to, out) -> {
      byte[] value = new byte[Math.max(padding, to - from)];
      System.arraycopy(bytes, from, value, 0, to - from);
      switch (kind) {
        case UUID ->
            MySqlValuePrinter.text(
                new UUID(GrowableBytes.longBe(value, 0), GrowableBytes.longBe(value, 8)).toString(),
                out);
        case INET4 -> MySqlValuePrinter.text(MySqlValuePrinter.inet4(value, 0), out);
        case INET6 -> MySqlValuePrinter.text(MySqlValuePrinter.inet6(value), out);
        default -> out.put(value, 0, value.length);
      }
    };
  }

  private static ColumnPrinter labels(ColumnDefinition definition, LongFunction<String> asked) {
    List<String> labels = definition.labels();
    boolean isSet = definition.kind() == ColumnDefinition.Kind.SET;
    Map<Long, String> misprinted = new HashMap<>();
    return (bytes, from, to, row, column) -> {
      long number = PacketCursor.littleEndian(bytes, from, to - from);
      if ((isSet ? Long.SIZE - Long.numberOfLeadingZeros(number) : number) > labels.size()) {
        throw new IllegalArgumentException(
            "a value has a label that its column is not known to have had");
      }
      String text =
          isSet
              ? BitSet.valueOf(new long[] {number}).stream()
                  .mapToObj(labels::get)
                  .dropWhile(String::isEmpty)
                  .collect(joining(","))
              : number == 0 ? "" : labels.get((int) number - 1);
      row.set(
          column,
          definition.mayBeMisprinted(text)
              ? misprinted.computeIfAbsent(number, asked::apply)
              : text);
    };
  }

  private static int micros(byte[] bytes, int from, int to) {
    return micros(PacketCursor.bigEndian(bytes, from, to - from), to - from);
  }

  /** Each byte of a fraction holds two digits. */
  private static int micros(long fraction, int bytes) {
    return (int) fraction * (bytes == 1 ? 10_000 : bytes == 2 ? 100 : 1);
  }
}
