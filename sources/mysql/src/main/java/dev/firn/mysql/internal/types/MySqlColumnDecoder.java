package dev.firn.mysql.internal.types;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.source.column.ColumnWriter;
import dev.firn.source.column.SqlTextParsers;
import dev.firn.source.column.ValueParser;
import dev.firn.source.table.Projection;
import dev.firn.source.table.SourceTable;
import java.time.Month;
import java.time.Year;
import java.util.Arrays;
import java.util.HexFormat;

/**
 * Reads a column's values from a {@link TextRow} into its writer. Their text is standard SQL, but
 * for bits, bytes, and the dates and times that only MySQL has.
 */
public final class MySqlColumnDecoder {
  private final ColumnWriter writer;
  private final ValueParser parser;

  public MySqlColumnDecoder(ColumnDefinition definition, ColumnWriter writer) {
    this.writer = writer;
    ValueParser standard = SqlTextParsers.of(writer);
    this.parser =
        switch (writer.output().type().typeId()) {
          case DATE, TIMESTAMP ->
              (bytes, from, to, column) -> {
                if (isCalendarDate(bytes, from)) {
                  standard.parse(bytes, from, to, column);
                } else {
                  column.writeInfinity(true);
                }
              };
          case TIME ->
              (bytes, from, to, column) -> {
                // A TIME is a duration of up to 838 hours either way.
                if (bytes[from] != '-' && bytes[from + 2] == ':' && twoDigits(bytes, from) < 24) {
                  standard.parse(bytes, from, to, column);
                } else {
                  column.markUnfit();
                }
              };
          case BOOLEAN -> (bytes, from, to, column) -> column.writeBoolean(bytes[from] != '0');
          case BINARY -> (bytes, from, to, column) -> column.writeBinary(bytes, from, to);
          case STRING ->
              definition.kind() == ColumnDefinition.Kind.BINARY
                  ? (bytes, from, to, column) ->
                      column.writeObject("0x" + HexFormat.of().formatHex(bytes, from, to))
                  : standard;
          default -> standard;
        };
  }

  /** Takes a row of one column. For masked bytes that are not UTF-8 the value counts as unknown. */
  public static SourceTable.InitialValue initialValue(
      ColumnDefinition definition, Projection.Output output, TextRow row) {
    boolean unknown =
        !row.isNull(0)
            && output.masked()
            && (row.originalHex(0) != null
                || !Arrays.equals(row.text(0).getBytes(UTF_8), row.bytes(0)));
    return unknown
        ? new SourceTable.InitialValue(null, false)
        : ColumnWriter.initialValue(
            output, column -> new MySqlColumnDecoder(definition, column).decode(row, 0));
  }

  /** Sets the column in the current row, and returns the value's length. */
  public int decode(TextRow row, int index) {
    if (row.isNull(index)) {
      return 0;
    }
    String original = row.originalHex(index);
    if (original == null || !writer.output().masked()) {
      writer.write(parser, row.array(index), row.start(index), row.end(index));
    }
    if (original != null) {
      writer.rescue(original);
    }
    return row.end(index) - row.start(index);
  }

  /** MySQL has dates with zeros, and days that no month has. They are shown as the year 1. */
  private static boolean isCalendarDate(byte[] bytes, int from) {
    int year = 100 * twoDigits(bytes, from) + twoDigits(bytes, from + 2);
    int month = twoDigits(bytes, from + 5);
    int day = twoDigits(bytes, from + 8);
    return year > 0
        && month > 0
        && month <= 12
        && day > 0
        && (day <= 28 || day <= Month.of(month).length(Year.isLeap(year)));
  }

  private static int twoDigits(byte[] bytes, int at) {
    return 10 * (bytes[at] - '0') + bytes[at + 1] - '0';
  }
}
