package dev.firn.engine.verify;

import it.unimi.dsi.fastutil.longs.LongOpenHashSet;
import it.unimi.dsi.fastutil.longs.LongSet;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;

/**
 * Finds the rows of a table that differ, in bounded memory.
 *
 * <p>One pass over both sides adds up the rows' hashes by ranges of their keys' hashes, the
 * source's with a plus and the lake's with a minus. If every sum is zero the table is equal.
 * Otherwise further passes keep a sum per key, for as many of the unequal ranges at a time as fit.
 */
final class HashComparison {
  private static final int RANGE_BITS = 16;
  private static final int RANGES = 1 << RANGE_BITS;
  private static final int ROWS_PER_PASS = 400_000;
  private static final int MAX_EXAMPLES = 100;
  private static final int MAX_KEY_LENGTH = 120;

  /** The source's rows minus the lake's rows, for one key. */
  private static final class KeyBalance {
    private final String key;
    private long sum;
    private int surplus;

    KeyBalance(String key) {
      this.key = key.length() > MAX_KEY_LENGTH ? key.substring(0, MAX_KEY_LENGTH) + "…" : key;
    }
  }

  private final SourceAndLakeReader reader;
  private final LongSet inFlight;
  private final boolean shared;
  private final AtomicLongArray sums = new AtomicLongArray(RANGES);
  private final AtomicLongArray sizes = new AtomicLongArray(RANGES);
  private final LongAdder sourceRows = new LongAdder();
  private final List<VerifyResult.Difference> examples = new ArrayList<>();
  private long differences;

  /**
   * @param inFlight the hashes of the keys to leave out
   * @param shared whether the lake also has other pipelines' rows
   */
  HashComparison(SourceAndLakeReader reader, LongSet inFlight, boolean shared) {
    this.reader = reader;
    this.inFlight = inFlight;
    this.shared = shared;
  }

  /** Compares, and passes the hashes of the keys that differ after each pass that finds some. */
  void run(Consumer<LongSet> differing) {
    reader.readBoth(this::sumRanges);
    BitSet chosen = new BitSet();
    long rows = 0;
    for (int range = 0; range < RANGES; range++) {
      if (sums.get(range) != 0) {
        chosen.set(range);
        rows += sizes.get(range);
      }
      if (!chosen.isEmpty() && (rows >= ROWS_PER_PASS || range == RANGES - 1)) {
        differing.accept(findDifferingKeys(chosen));
        chosen.clear();
        rows = 0;
      }
    }
  }

  VerifyResult result(String table, boolean repaired) {
    examples.sort(Comparator.comparing(VerifyResult.Difference::key));
    return new VerifyResult(
        table,
        Optional.empty(),
        Optional.empty(),
        sourceRows.sum(),
        inFlight.size(),
        differences,
        examples,
        repaired && differences > 0);
  }

  private void sumRanges(HashedRows rows, int sign) {
    int counted = 0;
    for (int row = 0; row < rows.size(); row++) {
      long key = rows.keyHash(row);
      if (isCompared(rows, row, key)) {
        sums.addAndGet(range(key), sign * rows.rowHash(row, key));
        sizes.incrementAndGet(range(key));
        counted++;
      }
    }
    sourceRows.add(sign > 0 ? counted : 0);
  }

  private LongSet findDifferingKeys(BitSet ranges) {
    Map<Long, KeyBalance> balances = new HashMap<>();
    reader.readBoth(
        (rows, sign) -> {
          for (int row = 0; row < rows.size(); row++) {
            long key = rows.keyHash(row);
            if (ranges.get(range(key)) && isCompared(rows, row, key)) {
              addToBalance(balances, rows, row, key, sign);
            }
          }
        });
    LongSet keys = new LongOpenHashSet();
    balances.forEach(
        (key, balance) -> {
          if (!shared || balance.surplus >= 0) {
            keys.add((long) key);
            recordDifference(balance);
          }
        });
    return keys;
  }

  private static void addToBalance(
      Map<Long, KeyBalance> balances, HashedRows rows, int row, long key, int sign) {
    long hash = rows.rowHash(row, key);
    synchronized (balances) {
      KeyBalance balance =
          balances.computeIfAbsent(key, unused -> new KeyBalance(rows.describeKey(row)));
      balance.sum += sign * hash;
      balance.surplus += sign;
      if (balance.sum == 0) {
        balances.remove(key);
      }
    }
  }

  private void recordDifference(KeyBalance balance) {
    differences++;
    if (examples.size() < MAX_EXAMPLES) {
      VerifyResult.Kind kind =
          balance.surplus == 0
              ? VerifyResult.Kind.CHANGED
              : balance.surplus > 0
                  ? VerifyResult.Kind.MISSING_IN_LAKE
                  : VerifyResult.Kind.ONLY_IN_LAKE;
      examples.add(new VerifyResult.Difference(kind, balance.key));
    }
  }

  private boolean isCompared(HashedRows rows, int row, long key) {
    return !rows.isSoftlyDeleted(row) && !inFlight.contains(key);
  }

  private static int range(long keyHash) {
    return (int) (keyHash >>> (Long.SIZE - RANGE_BITS));
  }
}
