package dev.firn.writer.spec;

/**
 * Another writer changed the table's schema or partitioning while this one was open. Nothing was
 * committed; load the table again and open a new writer.
 */
public final class TableRedefinedException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  public TableRedefinedException(String table) {
    super("another writer changed the definition of " + table);
  }
}
