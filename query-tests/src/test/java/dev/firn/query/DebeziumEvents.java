package dev.firn.query;

import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.OpenOption;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;

/** Debezium's change events without a schema, written with single quotes for double. */
final class DebeziumEvents {
  private DebeziumEvents() {}

  static String json(String singleQuoted) {
    return singleQuoted.replace('\'', '"');
  }

  static String insert(String table, String row) {
    return of(table, "c", "null", json(row));
  }

  static String update(String table, String row) {
    return of(table, "u", "null", json(row));
  }

  static String delete(String table, String row) {
    return of(table, "d", json(row), "null");
  }

  /** Takes rows as proper JSON. The table is in the schema {@code public}. */
  static String of(String table, String op, String before, String after) {
    return """
    {"before":%s,"after":%s,"source":{"schema":"public","table":"%s","ts_ms":1750000000000},"op":"%s"}\
    """
        .formatted(before, after, table, op);
  }

  static void append(Path file, String... lines) {
    write(
        file,
        Arrays.stream(lines).map(line -> line + "\n").collect(joining()),
        StandardOpenOption.CREATE,
        StandardOpenOption.APPEND);
  }

  static void write(Path file, String text, OpenOption... options) {
    try {
      Files.createDirectories(file.getParent());
      Files.writeString(file, text, options);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
