package dev.firn.benchmarks;

import java.util.Locale;

/** Firn's ways to read PostgreSQL's log, as {@code source.reader} names them. */
enum Reader {
  DEBEZIUM,
  DIRECT;

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
