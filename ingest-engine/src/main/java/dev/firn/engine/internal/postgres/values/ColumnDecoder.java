package dev.firn.engine.internal.postgres.values;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.engine.internal.source.Projection;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.source.column.ColumnWriter;
import dev.firn.source.column.ValueParser;
import org.jspecify.annotations.Nullable;

/** Reads a column's values, in text or in binary form, into its writer. Not thread-safe. */
public final class ColumnDecoder {
  private final ColumnWriter column;
  private final ValueParser parser;

  /** Null if the text form is read. */
  private final ValueParser.@Nullable Printer binaryPrinter;

  private ColumnDecoder(
      ColumnWriter column, ValueParser parser, ValueParser.@Nullable Printer binaryPrinter) {
    this.column = column;
    this.parser = parser;
    this.binaryPrinter = binaryPrinter;
  }

  /** For the text that PostgreSQL prints in a session that Firn has set up. */
  public static ColumnDecoder ofText(PgType type, ColumnWriter column) {
    return new ColumnDecoder(column, TextValues.parser(type, column), null);
  }

  /** For the binary form where Firn reads that, and else for text; see {@link #isBinary}. */
  public static ColumnDecoder fastest(PgType type, ColumnWriter column) {
    ValueParser parser = column.output().masked() ? null : BinaryValues.parser(type, column);
    return parser == null
        ? ofText(type, column)
        : new ColumnDecoder(
            column, parser, (bytes, from, to) -> BinaryValues.text(type.kind(), bytes, from));
  }

  public static SourceTable.InitialValue decodeOne(
      PgType type, Projection.Output output, String text) {
    byte[] bytes = text.getBytes(UTF_8);
    return ColumnWriter.initialValue(
        output, column -> ofText(type, column).decode(bytes, 0, bytes.length));
  }

  public boolean isBinary() {
    return binaryPrinter != null;
  }

  /** Sets the column in the current row. */
  public void decode(byte[] bytes, int from, int to) {
    column.write(parser, binaryPrinter, bytes, from, to);
  }
}
