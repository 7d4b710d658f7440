package dev.firn.engine.simulation;

import dev.firn.source.TableUnavailableException;
import dev.firn.source.table.TableName;
import java.util.Optional;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.iceberg.exceptions.ServiceFailureException;

/** Which table of the model database cannot be read for now, and where that shows. Thread-safe. */
final class TableTrouble {
  /** Where it shows. */
  enum Place {
    DESCRIPTION,
    COPY,
    LOG,
    COPY_AND_LOG,
    LAKE_COMMITS,
    WHOLE_LAKE_TABLE
  }

  private final Set<String> recent = ConcurrentHashMap.newKeySet();
  private final Set<String> ever = ConcurrentHashMap.newKeySet();
  private TableName table;
  private Place place;

  /**
   * Breaks a table in place of the one that is broken now, and says how.
   *
   * @param inLakeToo false before the first sync, or while a new table would wait for the broken
   *     one
   */
  synchronized String begin(TableName name, boolean inLakeToo, SplittableRandom random) {
    return begin(
        name,
        Place.values()[
            random.nextInt(inLakeToo ? Place.values().length : Place.LAKE_COMMITS.ordinal())]);
  }

  synchronized String begin(TableName name, Place where) {
    table = name;
    place = where;
    recent.add(name.toString());
    ever.add(name.toString());
    return "%s fails in %s".formatted(name, place);
  }

  synchronized void end() {
    table = null;
  }

  synchronized boolean isOn() {
    return table != null;
  }

  /** From here on, only a table that is still broken has an excuse. */
  synchronized void forgetMended() {
    recent.removeIf(name -> table == null || !name.equals(table.toString()));
  }

  Set<String> excused() {
    return Set.copyOf(recent);
  }

  void excuse(Set<String> names) {
    recent.addAll(names);
  }

  boolean hasExcuse(String name) {
    return recent.contains(name);
  }

  boolean hasEverFailed(String name) {
    return ever.contains(name);
  }

  synchronized Optional<String> whyUnavailable(TableName name) {
    return name.equals(table) && place == Place.DESCRIPTION
        ? Optional.of("It is broken.")
        : Optional.empty();
  }

  synchronized void requireCopyable(TableName name) {
    if (name.equals(table) && place != Place.LOG && place.compareTo(Place.LAKE_COMMITS) < 0) {
      throw new TableUnavailableException(name, "Its rows are broken.");
    }
  }

  synchronized void requireDecodable(TableName name) {
    if (name.equals(table) && (place == Place.LOG || place == Place.COPY_AND_LOG)) {
      throw new TableUnavailableException(name, "Its changes are broken.");
    }
  }

  synchronized void requireServed(String lakeTable, FaultPoint operation) {
    if (table != null
        && table.toString().equals(lakeTable)
        && (place == Place.WHOLE_LAKE_TABLE
            || (place == Place.LAKE_COMMITS && operation == FaultPoint.COMMIT))) {
      throw new ServiceFailureException("The catalog fails for %s", lakeTable);
    }
  }
}
