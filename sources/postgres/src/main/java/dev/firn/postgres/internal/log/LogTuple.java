package dev.firn.postgres.internal.log;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.postgres.types.PostgresColumnDecoder;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A row of the log, indexed by the table's current columns. Its text values point into the log's
 * buffers and are not copied.
 */
final class LogTuple {
  private static final int NULL = -1;
  private static final int UNCHANGED = -2;
  private static final byte[] NO_BYTES = {};

  private final byte[][] arrays;
  private final int[] starts;

  /** A value's length, or {@link #NULL} or {@link #UNCHANGED}. */
  private final int[] lengths;

  private @Nullable ChangeOrigin origin;

  LogTuple(int columns) {
    this(new byte[columns][], new int[columns], new int[columns]);
    Arrays.fill(lengths, NULL);
  }

  private LogTuple(byte[][] arrays, int[] starts, int[] lengths) {
    this.arrays = arrays;
    this.starts = starts;
    this.lengths = lengths;
  }

  LogTuple copy() {
    LogTuple copy = new LogTuple(arrays.clone(), starts.clone(), lengths.clone());
    copy.origin = origin;
    return copy;
  }

  ChangeOrigin origin() {
    return requireNonNull(origin);
  }

  void origin(ChangeOrigin transaction) {
    origin = transaction;
  }

  void set(int column, byte[] array, int start, int length) {
    arrays[column] = array;
    starts[column] = start;
    lengths[column] = length;
  }

  void set(int column, byte @Nullable [] text) {
    if (text == null) {
      setNull(column);
    } else {
      set(column, text, 0, text.length);
    }
  }

  /**
   * Drops the references to the log's buffer, which an idle table would otherwise keep in memory.
   */
  void release(int[] columns) {
    for (int column : columns) {
      if (column >= 0) {
        set(column, NO_BYTES, 0, NULL);
      }
    }
  }

  void setNull(int column) {
    lengths[column] = NULL;
  }

  /** Marks a TOAST value that an update did not change, and that the log therefore leaves out. */
  void setUnchanged(int column) {
    lengths[column] = UNCHANGED;
  }

  boolean isUnchanged(int column) {
    return lengths[column] == UNCHANGED;
  }

  boolean hasUnchangedValues() {
    for (int length : lengths) {
      if (length == UNCHANGED) {
        return true;
      }
    }
    return false;
  }

  boolean hasValue(int column) {
    return lengths[column] >= 0;
  }

  /**
   * Fills unchanged values in from the old row. That has the key's columns, or all columns under
   * REPLICA IDENTITY FULL.
   */
  void fillFrom(LogTuple old) {
    for (int column = 0; column < lengths.length; column++) {
      if (isUnchanged(column) && old.hasValue(column)) {
        set(column, old.arrays[column], old.starts[column], old.lengths[column]);
      }
    }
  }

  boolean sameAs(LogTuple other, int[] columns) {
    for (int c : columns) {
      if (lengths[c] != other.lengths[c]
          || (hasValue(c)
              && !Arrays.equals(
                  arrays[c],
                  starts[c],
                  starts[c] + lengths[c],
                  other.arrays[c],
                  other.starts[c],
                  other.starts[c] + lengths[c]))) {
        return false;
      }
    }
    return true;
  }

  List<@Nullable String> texts(int[] columns) {
    return Arrays.stream(columns).<@Nullable String>mapToObj(this::text).toList();
  }

  @Nullable String text(int column) {
    return hasValue(column)
        ? new String(arrays[column], starts[column], lengths[column], UTF_8)
        : null;
  }

  /** Decodes a column that has a value, and returns its length. */
  int decode(int column, PostgresColumnDecoder decoder) {
    decoder.decode(arrays[column], starts[column], starts[column] + lengths[column]);
    return lengths[column];
  }
}
