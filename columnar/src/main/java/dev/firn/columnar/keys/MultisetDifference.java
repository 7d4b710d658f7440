package dev.firn.columnar.keys;

import com.dynatrace.hash4j.hashing.HashValue128;
import com.dynatrace.hash4j.hashing.Hasher128;
import com.dynatrace.hash4j.hashing.Hashing;
import java.io.IOException;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.util.function.BooleanSupplier;
import java.util.function.IntToLongFunction;
import java.util.function.LongConsumer;
import java.util.function.LongPredicate;

/**
 * Pairs equal rows of two sides, and finds those that are left over. A row that one side has three
 * times and the other once is left over twice.
 *
 * <p>Rows are equal if their 128-bit hashes are. The seed is new each time, so nobody can prepare
 * rows that collide. This is a partitioned hash join: the hashes go to {@link HashBuckets} on local
 * disk, and a bucket with too many different hashes is divided again. So memory stays at about 12
 * MB for each level of buckets and 13 MB for counting, for any number of rows and duplicates.
 */
public final class MultisetDifference implements AutoCloseable {
  /** The local disk that each row of either side takes. */
  public static final int BYTES_PER_ROW = HashBuckets.ENTRY_BYTES;

  private static final int MAX_DISTINCT = 1 << 18;

  private final Hasher128 hasher = Hashing.xxh3_128(new SecureRandom().nextLong());
  private final Path folder;
  private final int maxDistinct;
  private final HashBuckets buckets;
  private LongPredicate ignored = tag -> false;

  /** Takes about how many rows both sides have together. */
  public MultisetDifference(Path folder, long rows) {
    this(folder, rows, MAX_DISTINCT);
  }

  MultisetDifference(Path folder, long rows, int maxDistinct) {
    this.folder = folder;
    this.maxDistinct = maxDistinct;
    this.buckets = new HashBuckets(folder, 0, 1 + rows / maxDistinct);
  }

  /**
   * Adds encoded rows to one side. Several threads may call this at once.
   *
   * @param tags gives the caller's number for each row, which must not be negative
   */
  public void add(boolean left, KeyList rows, IntToLongFunction tags) throws IOException {
    long[] hashes = new long[2 * rows.size()];
    for (int row = 0; row < rows.size(); row++) {
      HashValue128 hash =
          hasher.hashBytesTo128Bits(rows.array(), rows.offset(row), rows.length(row));
      hashes[2 * row] = hash.getMostSignificantBits();
      hashes[2 * row + 1] = hash.getLeastSignificantBits();
    }
    synchronized (buckets) {
      for (int row = 0; row < rows.size(); row++) {
        long tag = tags.applyAsLong(row);
        buckets.add(hashes[2 * row], hashes[2 * row + 1], left ? ~tag : tag);
      }
    }
  }

  /** Takes back the rows whose tags pass a test, as if they had not been added. */
  public void ignore(LongPredicate tags) {
    ignored = tags;
  }

  /**
   * Passes the tag of each row that has no partner, in no order.
   *
   * @param goOn is asked before each bucket
   * @return false if it was told not to go on
   */
  public boolean forEachUnpaired(BooleanSupplier goOn, LongConsumer receiver) throws IOException {
    return join(buckets, goOn, receiver);
  }

  @Override
  public void close() {
    buckets.close();
  }

  private boolean join(HashBuckets entries, BooleanSupplier goOn, LongConsumer receiver)
      throws IOException {
    for (int bucket = 0; bucket < entries.count(); bucket++) {
      if (!goOn.getAsBoolean()) {
        return false;
      }
      if (!joinInMemory(entries, bucket, receiver)) {
        try (HashBuckets finer =
            new HashBuckets(folder, entries.level() + 1, 1 + entries.size(bucket) / maxDistinct)) {
          entries.forEach(
              bucket,
              (high, low, tag) -> {
                finer.add(high, low, tag);
                return true;
              });
          if (!join(finer, goOn, receiver)) {
            return false;
          }
        }
      }
    }
    return true;
  }

  /** Returns false, having passed nothing, if the bucket has too many different hashes. */
  private boolean joinInMemory(HashBuckets entries, int bucket, LongConsumer receiver)
      throws IOException {
    Balances balances = new Balances((int) Math.min(maxDistinct, entries.size(bucket)));
    if (!entries.forEach(
        bucket,
        (high, low, tag) -> ignored.test(callersTag(tag)) || balances.add(high, low, sign(tag)))) {
      return false;
    }
    return entries.forEach(
        bucket,
        (high, low, tag) -> {
          if (!ignored.test(callersTag(tag)) && balances.takeSurplus(high, low, sign(tag))) {
            receiver.accept(callersTag(tag));
          }
          return true;
        });
  }

  /** The tags of the left side are stored inverted. */
  private static long callersTag(long tag) {
    return tag < 0 ? ~tag : tag;
  }

  private static int sign(long tag) {
    return tag < 0 ? -1 : 1;
  }

  /** For each hash, the rows of the right side minus those of the left. */
  private static final class Balances {
    private final long[] highs;
    private final long[] lows;
    private final long[] balances;
    private final boolean[] used;
    private int room;

    Balances(int capacity) {
      int slots = Integer.highestOneBit(Math.max(2, 4 * capacity - 1));
      this.highs = new long[slots];
      this.lows = new long[slots];
      this.balances = new long[slots];
      this.used = new boolean[slots];
      this.room = capacity;
    }

    /** Returns false if there is no room for another hash. */
    boolean add(long high, long low, int sign) {
      int slot = slot(high, low);
      if (!used[slot]) {
        if (room-- == 0) {
          return false;
        }
        used[slot] = true;
        highs[slot] = high;
        lows[slot] = low;
      }
      balances[slot] += sign;
      return true;
    }

    /** Whether a side still has more rows of a hash than the other. If so, it now has one fewer. */
    boolean takeSurplus(long high, long low, int sign) {
      int slot = slot(high, low);
      boolean surplus = balances[slot] * sign > 0;
      balances[slot] -= surplus ? sign : 0;
      return surplus;
    }

    private int slot(long high, long low) {
      int mask = used.length - 1;
      int slot = (int) low & mask;
      while (used[slot] && (highs[slot] != high || lows[slot] != low)) {
        slot = (slot + 1) & mask;
      }
      return slot;
    }
  }
}
