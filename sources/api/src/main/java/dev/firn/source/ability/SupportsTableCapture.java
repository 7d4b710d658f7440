package dev.firn.source.ability;

import dev.firn.source.table.SourceTable;
import java.util.List;

/** A {@code Source} whose log has to be told, or tested for, which tables to carry. */
public interface SupportsTableCapture {
  /**
   * Makes the log carry exactly these tables. It is called with the lock held, after {@code
   * Source#describeTables} and before a snapshot or stream is opened.
   *
   * @return whether that has changed their descriptions
   */
  boolean setCapturedTables(List<SourceTable> tables);
}
