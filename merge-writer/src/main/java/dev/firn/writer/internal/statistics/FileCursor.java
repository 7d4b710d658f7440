package dev.firn.writer.internal.statistics;

import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.ReferencedFiles;

/**
 * A place among a table's data files, ordered by sequence number and then by name. A row only ever
 * moves to a later file, so one who reads on from here misses none.
 */
public record FileCursor(long sequence, String name) implements Comparable<FileCursor> {
  public static final FileCursor START = new FileCursor(0, "");

  public static FileCursor at(LiveDataFile file) {
    return new FileCursor(file.sequence(), ReferencedFiles.fileName(file.location()));
  }

  /** Behind all the files of a commit. */
  public static FileCursor after(long sequence) {
    return new FileCursor(sequence + 1, "");
  }

  public boolean isAfter(FileCursor other) {
    return compareTo(other) > 0;
  }

  @Override
  public int compareTo(FileCursor other) {
    int order = Long.compare(sequence, other.sequence);
    return order != 0 ? order : name.compareTo(other.name);
  }
}
