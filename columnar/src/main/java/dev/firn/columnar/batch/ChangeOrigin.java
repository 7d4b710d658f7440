package dev.firn.columnar.batch;

import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The source transaction that made a change. It fills the table's metadata columns. What the source
 * does not tell is null.
 *
 * @param commitMicros when it committed, in microseconds since 1970
 * @param transaction the source's id of the transaction
 * @param lsn the change's place in the source's log, as a number
 * @param xmin PostgreSQL's {@code xmin}, where an event carries one
 * @param snapshotRead whether the row comes from the source's own snapshot, so that a table of
 *     events stores it as {@code read} and not as {@code create}
 * @param timed false if the source has told no time, so that {@code commitMicros} is Firn's own
 */
public record ChangeOrigin(
    long commitMicros,
    @Nullable Long transaction,
    @Nullable Long lsn,
    @Nullable Long xmin,
    boolean snapshotRead,
    boolean timed) {
  public ChangeOrigin(
      long commitMicros,
      @Nullable Long transaction,
      @Nullable Long lsn,
      @Nullable Long xmin,
      boolean snapshotRead) {
    this(commitMicros, transaction, lsn, xmin, snapshotRead, true);
  }

  public ChangeOrigin(
      long commitMicros, @Nullable Long transaction, @Nullable Long lsn, @Nullable Long xmin) {
    this(commitMicros, transaction, lsn, xmin, false);
  }

  public static ChangeOrigin readFrom(DataInput in) throws IOException {
    return new ChangeOrigin(
        in.readLong(), readNumber(in), readNumber(in), readNumber(in), in.readBoolean());
  }

  public void writeTo(DataOutput out) throws IOException {
    out.writeLong(commitMicros);
    for (Long number : Arrays.asList(transaction, lsn, xmin)) {
      out.writeBoolean(number != null);
      if (number != null) {
        out.writeLong(number);
      }
    }
    out.writeBoolean(snapshotRead);
  }

  private static @Nullable Long readNumber(DataInput in) throws IOException {
    return in.readBoolean() ? in.readLong() : null;
  }
}
