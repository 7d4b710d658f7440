package dev.firn.engine.internal.source;

import java.util.List;

/** A {@link Source} whose log has to be told, or tested for, which tables to carry. */
public interface SupportsTableCapture {
  /**
   * Makes the log carry exactly these tables. It is called with the lock held, after {@link
   * Source#describe} and before a snapshot or stream is opened.
   *
   * @return whether that has changed their descriptions
   */
  boolean setCapturedTables(List<SourceTable> tables);
}
