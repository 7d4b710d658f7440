package dev.firn.events.internal.file;

import dev.firn.events.log.LogCursor;
import dev.firn.events.log.LogRecord;
import dev.firn.events.log.RecordLog;

/** A log whose positions are {@link FilePosition}s. */
interface LineLog extends RecordLog {
  @Override
  default boolean covers(String position, String other) {
    return FilePosition.parse(position).compareTo(FilePosition.parse(other)) >= 0;
  }

  @Override
  default LogCursor cursor(String position) {
    return new LogCursor() {
      private FilePosition at = FilePosition.parse(position);

      @Override
      public boolean has(LogRecord record) {
        return at.compareTo(((FilePosition.Line) record).end()) >= 0;
      }

      @Override
      public void advancePast(LogRecord record) {
        at = ((FilePosition.Line) record).end();
      }

      @Override
      public String toString() {
        return at.toString();
      }
    };
  }
}
