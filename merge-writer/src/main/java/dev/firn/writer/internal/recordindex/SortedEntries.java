package dev.firn.writer.internal.recordindex;

/** Some {@link IndexEntries} in ascending order. */
interface SortedEntries {
  long END = -1;

  /** The next entry, or {@link #END}. */
  long next();
}
