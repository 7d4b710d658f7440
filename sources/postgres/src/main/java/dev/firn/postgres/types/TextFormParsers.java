package dev.firn.postgres.types;

import static dev.firn.source.column.ValueParser.malformed;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.fasterxml.jackson.core.io.NumberInput;
import dev.firn.source.column.ColumnWriter;
import dev.firn.source.column.SqlTextParsers;
import dev.firn.source.column.ValueParser;

/**
 * Parsers for the text form, which is how the log carries every value. Those that other databases
 * share are in {@link SqlTextParsers}.
 */
final class TextFormParsers {
  private TextFormParsers() {}

  static ValueParser parser(PostgresType source, ColumnWriter writer) {
    ValueParser parser =
        switch (writer.primitiveType().typeId()) {
          case BOOLEAN -> TextFormParsers::bool;
          case BINARY -> TextFormParsers::bytea;
          // A real's text stands for a float, also if the column holds doubles.
          case FLOAT, DOUBLE ->
              source.kind() == PostgresType.Kind.FLOAT4
                  ? TextFormParsers::float4
                  : SqlTextParsers.of(writer);
          default -> SqlTextParsers.of(writer);
        };
    return writer.output().type().isListType()
        ? new ArrayTextParser(source.delimiter(), parser)
        : parser;
  }

  private static void bool(byte[] bytes, int from, int to, ColumnWriter column) {
    if (to - from != 1 || (bytes[from] != 't' && bytes[from] != 'f')) {
      throw malformed("boolean");
    }
    column.writeBoolean(bytes[from] == 't');
  }

  private static void float4(byte[] bytes, int from, int to, ColumnWriter column) {
    try {
      column.writeFloat(
          NumberInput.parseFloat(new String(bytes, from, to - from, ISO_8859_1), true));
    } catch (NumberFormatException e) {
      throw malformed("real");
    }
  }

  private static void bytea(byte[] bytes, int from, int to, ColumnWriter column) {
    if (to - from < 2 || (to - from) % 2 != 0 || bytes[from] != '\\' || bytes[from + 1] != 'x') {
      throw malformed("bytea");
    }
    byte[] value = new byte[(to - from) / 2 - 1];
    for (int i = 0; i < value.length; i++) {
      value[i] = (byte) SqlTextParsers.hex(bytes, from + 2 + 2 * i, 2);
    }
    column.writeBinary(value, 0, value.length);
  }
}
