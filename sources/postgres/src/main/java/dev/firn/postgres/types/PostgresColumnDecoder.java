package dev.firn.postgres.types;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.source.column.ColumnWriter;
import dev.firn.source.column.ValueParser;
import dev.firn.source.table.Projection;
import dev.firn.source.table.SourceTable;
import org.jspecify.annotations.Nullable;

/**
 * Reads a column's values, in text or in binary form, into its writer. Not thread-safe.
 *
 * @param binaryPrinter null if the text form is read
 */
public record PostgresColumnDecoder(
    ColumnWriter column, ValueParser parser, ValueParser.@Nullable Printer binaryPrinter) {
  /** For the text that PostgreSQL prints in a session that Firn has set up. */
  public static PostgresColumnDecoder ofText(PostgresType type, ColumnWriter column) {
    return new PostgresColumnDecoder(column, TextFormParsers.parser(type, column), null);
  }

  /** For the binary form where Firn reads that, and else for text; see {@link #isBinary}. */
  public static PostgresColumnDecoder preferBinary(PostgresType type, ColumnWriter column) {
    ValueParser parser = column.output().masked() ? null : BinaryFormParsers.parser(type, column);
    return parser == null
        ? ofText(type, column)
        : new PostgresColumnDecoder(
            column, parser, (bytes, from, to) -> BinaryFormParsers.text(type.kind(), bytes, from));
  }

  public static SourceTable.InitialValue initialValue(
      PostgresType type, Projection.Output output, String text) {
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
