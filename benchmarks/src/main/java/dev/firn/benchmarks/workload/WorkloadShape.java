package dev.firn.benchmarks.workload;

import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;

/** The workloads. Each is sized from the standard one's rows, and has the same mix of changes. */
public enum WorkloadShape {
  /** One table with a bigint key, and half as many changes as rows. */
  STANDARD,
  UUID_KEYS,
  /** A twentieth of the rows and changes, with a note of 4 KB that updates leave out of the log. */
  WIDE,
  /** The same rows and changes, spread over 200 tables. */
  MANY_TABLES,
  /** Ten times the rows, and the same changes. */
  TEN_TIMES;

  private static final int MANY = 200;
  private static final int WIDE_SHARE = 20;

  List<String> tables() {
    return this == MANY_TABLES
        ? IntStream.range(0, MANY).mapToObj(table -> "orders_" + table).toList()
        : List.of(PostgresWorkload.TABLE);
  }

  long rowsPerTable(long standardRows) {
    return switch (this) {
      case STANDARD, UUID_KEYS -> standardRows;
      case WIDE -> standardRows / WIDE_SHARE;
      case MANY_TABLES -> standardRows / MANY;
      case TEN_TIMES -> standardRows * 10;
    };
  }

  public long transactions(long standardRows) {
    long changes = standardRows / 2 / (this == WIDE ? WIDE_SHARE : 1);
    return Math.max(1, changes / PostgresWorkload.CHANGES_PER_TRANSACTION);
  }

  public String keyType() {
    return this == UUID_KEYS ? "uuid" : "bigint";
  }

  /** Fills a script's placeholders for the key and the note. */
  String fill(String script) {
    return script
        .replace(":key_type", keyType())
        .replace(":key_value", this == UUID_KEYS ? "md5('k' || k)::uuid" : "k")
        .replace(":note", this == WIDE ? "make_document" : "make_note");
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }
}
