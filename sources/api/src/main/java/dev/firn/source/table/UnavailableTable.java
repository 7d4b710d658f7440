package dev.firn.source.table;

/** Stands for a table of which the source can tell only its name, and why it cannot be read. */
public record UnavailableTable(TableName name, String reason) implements UndescribedTable {
  /** For a table whose inferred columns are stored in a lake table that cannot be loaded. */
  public static UnavailableTable unloadable(TableName name) {
    return new UnavailableTable(
        name, "Its table in the lake could not be loaded. Firn tries again.");
  }

  @Override
  public String identity() {
    return "unavailable " + name;
  }
}
