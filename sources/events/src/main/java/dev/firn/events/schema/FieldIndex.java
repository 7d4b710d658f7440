package dev.firn.events.schema;

import dev.firn.events.format.Fields;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/** Finds columns by name, quickly where each row has its fields in the order of the last. */
final class FieldIndex {
  private static final int CACHED_FIELDS = 256;

  private final Map<String, Integer> byName = new HashMap<>();
  private final String[] lastNames = new String[CACHED_FIELDS];
  private final int[] lastColumns = new int[CACHED_FIELDS];

  void put(String name, int column) {
    byName.put(name, column);
    Arrays.fill(lastNames, null);
  }

  /** The column of a row's field, or -1. */
  int find(Fields row, int field) {
    String name = row.name(field);
    int slot = field % CACHED_FIELDS;
    if (!name.equals(lastNames[slot])) {
      lastNames[slot] = name;
      lastColumns[slot] = find(name);
    }
    return lastColumns[slot];
  }

  int find(String name) {
    return byName.getOrDefault(name, -1);
  }
}
