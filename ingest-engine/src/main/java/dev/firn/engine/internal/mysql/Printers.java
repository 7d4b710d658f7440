package dev.firn.engine.internal.mysql;

import static java.util.stream.Collectors.joining;

import dev.firn.feed.internal.Bytes;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.function.LongFunction;

/** Turns the values of a copy and of the log into those of a {@link Row}. */
final class Printers {
  /** Sets a column to the value between two offsets. */
  @FunctionalInterface
  interface Printer {
    void print(byte[] bytes, int from, int to, Row row, int column);
  }

  /** Prints the value between two offsets. */
  @FunctionalInterface
  private interface Format {
    void print(byte[] bytes, int from, int to, Bytes out);
  }

  static final Printer VERBATIM =
      (bytes, from, to, row, column) -> row.set(column, bytes, from, to);

  private Printers() {}

  /** For the text of {@link Definition#printed}, in the column's own character set. */
  static Printer ofCopy(Definition definition, Charsets charsets) {
    return definition.charset().isEmpty() ? VERBATIM : charsets.printer(definition.charset());
  }

  /**
   * For a column of a table map.
   *
   * @param label asks the server for the text of an enum's or a set's number
   * @throws IllegalArgumentException if the logged type does not fit the definition
   */
  static Printer ofLog(
      TableMap map,
      int logged,
      Definition definition,
      Charsets charsets,
      LongFunction<String> label) {
    int type = map.type(logged);
    Definition.Kind kind = definition.kind();
    Set<Integer> fitting =
        switch (kind) {
          case INTEGER ->
              Set.of(
                  TableMap.TINY, TableMap.SHORT, TableMap.INT24, TableMap.LONG, TableMap.LONGLONG);
          case YEAR -> Set.of(TableMap.YEAR);
          case BIT -> Set.of(TableMap.BIT);
          case DECIMAL -> Set.of(TableMap.DECIMAL);
          case REAL -> Set.of(TableMap.FLOAT, TableMap.DOUBLE);
          case DATE -> Set.of(TableMap.DATE);
          case TIME -> Set.of(TableMap.TIME);
          case DATETIME -> Set.of(TableMap.DATETIME);
          case TIMESTAMP -> Set.of(TableMap.TIMESTAMP);
          case ENUM -> Set.of(TableMap.ENUM);
          case SET -> Set.of(TableMap.SET);
          case JSON -> Set.of(TableMap.JSON);
          case TEXT, BINARY ->
              Set.of(
                  TableMap.STRING,
                  TableMap.VARCHAR,
                  TableMap.BLOB,
                  TableMap.GEOMETRY,
                  TableMap.VECTOR);
          case UUID, INET4, INET6 -> Set.of(TableMap.STRING);
          case UNKNOWN -> Set.of();
        };
    if (!fitting.contains(type)) {
      throw new IllegalArgumentException(
          "a column of type " + definition.declared() + " had another type for a while");
    }
    int padding = definition.padding();
    if (kind == Definition.Kind.TEXT || (kind == Definition.Kind.BINARY && padding == 0)) {
      return ofCopy(definition, charsets);
    }
    if (kind == Definition.Kind.ENUM || kind == Definition.Kind.SET) {
      return labels(definition, label);
    }
    Format format =
        padding > 0
            ? padded(kind, padding)
            : format(type, map.detail(logged), definition.isUnsigned());
    return (bytes, from, to, row, column) -> {
      format.print(bytes, from, to, row.scratch());
      row.setPrinted(column);
    };
  }

  private static Format format(int type, int detail, boolean unsigned) {
    return switch (type) {
      case TableMap.YEAR ->
          (bytes, from, to, out) ->
              ServerText.whole(bytes[from] == 0 ? 0 : 1900 + (bytes[from] & 0xff), false, out);
      case TableMap.BIT ->
          (bytes, from, to, out) ->
              ServerText.whole(Cursor.bigEndian(bytes, from, to - from), true, out);
      case TableMap.DECIMAL ->
          (bytes, from, to, out) ->
              ServerText.decimal(bytes, from, detail & 0xff, detail >> 8, out);
      case TableMap.FLOAT ->
          (bytes, from, to, out) ->
              ServerText.text(ServerText.real(Float.intBitsToFloat(Bytes.intLe(bytes, from))), out);
      case TableMap.DOUBLE ->
          (bytes, from, to, out) ->
              ServerText.text(
                  ServerText.real(Double.longBitsToDouble(Bytes.longLe(bytes, from))), out);
      case TableMap.DATE ->
          (bytes, from, to, out) -> {
            long date = Cursor.littleEndian(bytes, from, 3);
            ServerText.date(date >> 9, date >> 5 & 15, date & 31, out);
          };
      case TableMap.TIME ->
          (bytes, from, to, out) -> {
            // With its fraction it is one number, offset to be positive.
            int fractionBits = 8 * (to - from - 3);
            long value = Cursor.bigEndian(bytes, from, to - from) - (0x800000L << fractionBits);
            long size = Math.abs(value);
            long packed =
                (size >> fractionBits << 24)
                    + micros(size & ((1L << fractionBits) - 1), to - from - 3);
            ServerText.time(value < 0 ? -packed : packed, detail, out);
          };
      case TableMap.DATETIME ->
          (bytes, from, to, out) ->
              ServerText.dateTime(
                  ((Cursor.bigEndian(bytes, from, 5) - 0x8000000000L) << 24)
                      + micros(bytes, from + 5, to),
                  detail,
                  out);
      case TableMap.TIMESTAMP ->
          (bytes, from, to, out) ->
              ServerText.timestamp(
                  Cursor.bigEndian(bytes, from, 4), micros(bytes, from + 4, to), detail, out);
      case TableMap.JSON -> JsonText::print;
      default ->
          (bytes, from, to, out) -> {
            int spare = unsigned ? 0 : Long.SIZE - 8 * (to - from);
            ServerText.whole(
                Cursor.littleEndian(bytes, from, to - from) << spare >> spare, unsigned, out);
          };
    };
  }

  private static Format padded(Definition.Kind kind, int padding) {
    return (bytes, from, to, out) -> {
      byte[] value = new byte[Math.max(padding, to - from)];
      System.arraycopy(bytes, from, value, 0, to - from);
      switch (kind) {
        case UUID ->
            ServerText.text(
                new UUID(Bytes.longBe(value, 0), Bytes.longBe(value, 8)).toString(), out);
        case INET4 -> ServerText.text(ServerText.inet4(value, 0), out);
        case INET6 -> ServerText.text(ServerText.inet6(value), out);
        default -> out.put(value, 0, value.length);
      }
    };
  }

  private static Printer labels(Definition definition, LongFunction<String> asked) {
    List<String> labels = definition.labels();
    boolean isSet = definition.kind() == Definition.Kind.SET;
    Map<Long, String> misprinted = new HashMap<>();
    return (bytes, from, to, row, column) -> {
      long number = Cursor.littleEndian(bytes, from, to - from);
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
    return micros(Cursor.bigEndian(bytes, from, to - from), to - from);
  }

  /** Each byte of a fraction holds two digits. */
  private static int micros(long fraction, int bytes) {
    return (int) fraction * (bytes == 1 ? 10_000 : bytes == 2 ? 100 : 1);
  }
}
