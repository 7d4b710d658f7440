package dev.firn.engine.simulation;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Holds the history tables that a checkpoint lists against the model. */
final class HistoryCheck {
  static final String VERSIONS = "states found in history tables";
  private static final String SUFFIX = "_history";
  private static final int VALID_FROM = 3;
  private static final int VALID_TO = 4;

  private final ModelDatabase database;
  private final ModelCheck check;
  private final FaultCounts tally;

  /** The position of each table's last copy. Its history may lack the states up to that. */
  private final Map<String, Integer> copies = new HashMap<>();

  HistoryCheck(ModelDatabase database, ModelCheck check, FaultCounts tally) {
    this.database = database;
    this.check = check;
    this.tally = tally;
  }

  static boolean isHistory(String name) {
    return name.endsWith(SUFFIX);
  }

  /** The table that a history belongs to. Any other name stays as it is. */
  static String tableOf(String name) {
    return isHistory(name) ? name.substring(0, name.length() - SUFFIX.length()) : name;
  }

  void copied(String table, int position) {
    copies.put(table, position);
  }

  /**
   * @param mayLackStates whether the table can have committed without its history
   */
  void listed(String history, List<List<Object>> versions, int position, boolean mayLackStates) {
    String table = tableOf(history);
    check.requireRows(table, asOf(versions, Long.MAX_VALUE - 1), position, "In its history");
    for (int past = copies.get(table) + 1; past <= position && !mayLackStates; past++) {
      tally.add(VERSIONS);
      long micros = database.origin(past).commitMicros();
      check.requireRows(table, asOf(versions, micros), past, "As of a time in its history");
    }
  }

  private static List<List<Object>> asOf(List<List<Object>> versions, long micros) {
    return versions.stream()
        .filter(version -> (Long) version.get(VALID_FROM) <= micros)
        .filter(version -> !(version.get(VALID_TO) instanceof Long end) || micros < end)
        .toList();
  }
}
