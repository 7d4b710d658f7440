package dev.firn.writer.internal.commit;

import dev.firn.writer.internal.files.MergeContext;
import java.util.Map;
import java.util.Set;

/** New files that hold the same rows as some old ones. */
public interface FileReplacement {
  /**
   * Puts the new files in the place of the old. Returns false, having changed nothing, if an old
   * file has left the table or changed too much.
   */
  boolean applyTo(MergeContext work);

  /** More entries for the snapshot's summary. */
  default Map<String, String> summary() {
    return Map.of();
  }

  /** Says whether a snapshot may have the new files. */
  default void setMayBeCommitted(boolean maybe) {}

  /** Says which files the table has now. */
  default void committed(Set<String> used) {}
}
