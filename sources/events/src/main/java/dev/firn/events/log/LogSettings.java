package dev.firn.events.log;

import java.nio.file.Path;

/** Where a log is. Its {@code toString} is an address, with no secret. */
public interface LogSettings {
  /**
   * Opens the log, and changes nothing in it.
   *
   * @param cacheFolder for files that can be lost
   */
  RecordLog open(Path cacheFolder);
}
