package dev.firn.benchmarks.workload;

import com.dynatrace.hash4j.hashing.HashStream64;
import com.dynatrace.hash4j.hashing.Hasher64;
import com.dynatrace.hash4j.hashing.Hashing;
import java.math.BigDecimal;
import java.time.OffsetDateTime;
import java.util.List;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** Every value of some tables, whatever the order of their rows: a sum of the rows' hashes. */
public record RowChecksum(long rows, long sum) {
  static final RowChecksum EMPTY = new RowChecksum(0, 0);

  private static final Hasher64 HASHER = Hashing.komihash5_0();

  /** Adds up one table's rows. Not thread-safe. */
  static final class Builder {
    private final HashStream64 hash = HASHER.hashStream();
    private final long table;
    private long rows;
    private long sum;

    Builder(String table) {
      this.table = HASHER.hashCharsToLong(table);
    }

    Builder add(List<@Nullable Object> row) {
      hash.reset().putLong(table);
      for (Object value : row) {
        hash.putBoolean(value != null);
        if (value != null) {
          put(value);
        }
      }
      rows++;
      sum += hash.getAsLong();
      return this;
    }

    RowChecksum build() {
      return new RowChecksum(rows, sum);
    }

    private void put(Object value) {
      if (value instanceof Long || value instanceof Integer) {
        hash.putLong(((Number) value).longValue());
      } else if (value instanceof String || value instanceof UUID) {
        // Flink CDC has no type for a UUID but its text.
        hash.putString(value.toString());
      } else if (value instanceof OffsetDateTime time) {
        hash.putLong(time.toEpochSecond()).putInt(time.getNano());
      } else if (value instanceof BigDecimal number) {
        hash.putByteArray(number.unscaledValue().toByteArray()).putInt(number.scale());
      } else {
        hash.putBoolean((Boolean) value);
      }
    }
  }

  RowChecksum plus(RowChecksum other) {
    return new RowChecksum(rows + other.rows, sum + other.sum);
  }

  @Override
  public String toString() {
    return "%d rows with the digest %016x".formatted(rows, sum);
  }
}
