package dev.firn.writer.internal;

import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The source transaction that made a change. What the source does not tell is null.
 *
 * @param commitMicros when it committed, since 1970
 * @param read whether the source's own snapshot read the row, so that an insert is no change
 */
public record Origin(
    long commitMicros,
    @Nullable Long transaction,
    @Nullable Long lsn,
    @Nullable Long xmin,
    boolean read) {
  public Origin(
      long commitMicros, @Nullable Long transaction, @Nullable Long lsn, @Nullable Long xmin) {
    this(commitMicros, transaction, lsn, xmin, false);
  }

  public static Origin readFrom(DataInput in) throws IOException {
    return new Origin(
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
    out.writeBoolean(read);
  }

  private static @Nullable Long readNumber(DataInput in) throws IOException {
    return in.readBoolean() ? in.readLong() : null;
  }
}
