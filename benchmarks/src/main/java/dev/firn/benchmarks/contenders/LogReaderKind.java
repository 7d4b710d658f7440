package dev.firn.benchmarks.contenders;

import java.util.Locale;

/** Firn's ways to read PostgreSQL's log, as {@code source.reader} names them. */
public enum LogReaderKind {
  DEBEZIUM,
  DIRECT;

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
