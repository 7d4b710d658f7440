package dev.firn.engine.internal.verify;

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
final class Comparison {
  private static final int RANGE_BITS = 16;
  private static final int RANGES = 1 << RANGE_BITS;
  private static final int ROWS_PER_PASS = 400_000;
  private static final int EXAMPLES = 100;
  private static final int LONGEST_KEY = 120;

  /** What the two sides have under one key. */
  private static final class Tally {
    private final String key;
    private long sum;
    private int surplus;

    Tally(String key) {
      this.key = key.length() > LONGEST_KEY ? key.substring(0, LONGEST_KEY) + "…" : key;
    }
  }

  private final Sides sides;
  private final LongSet inFlight;
  private final boolean shared;
  private final AtomicLongArray sums = new AtomicLongArray(RANGES);
  private final AtomicLongArray sizes = new AtomicLongArray(RANGES);
  private final LongAdder sourceRows = new LongAdder();
  private final List<Verdict.Difference> examples = new ArrayList<>();
  private long differences;

  /**
   * @param inFlight the hashes of the keys to leave out
   * @param shared whether the lake also has other pipelines' rows
   */
  Comparison(Sides sides, LongSet inFlight, boolean shared) {
    this.sides = sides;
    this.inFlight = inFlight;
    this.shared = shared;
  }

  /** Compares, and passes the hashes of the keys that differ after each pass that finds some. */
  void run(Consumer<LongSet> differing) {
    sides.readBoth(this::addUp);
    BitSet chosen = new BitSet();
    long rows = 0;
    for (int range = 0; range < RANGES; range++) {
      if (sums.get(range) != 0) {
        chosen.set(range);
        rows += sizes.get(range);
      }
      if (!chosen.isEmpty() && (rows >= ROWS_PER_PASS || range == RANGES - 1)) {
        differing.accept(examine(chosen));
        chosen.clear();
        rows = 0;
      }
    }
  }

  Verdict verdict(String table, boolean repaired) {
    examples.sort(Comparator.comparing(Verdict.Difference::key));
    return new Verdict(
        table,
        Optional.empty(),
        sourceRows.sum(),
        inFlight.size(),
        differences,
        examples,
        repaired && differences > 0);
  }

  private void addUp(HashedRows rows, int sign) {
    int counted = 0;
    for (int row = 0; row < rows.size(); row++) {
      long key = rows.keyHash(row);
      if (counts(rows, row, key)) {
        sums.addAndGet(range(key), sign * rows.rowHash(row, key));
        sizes.incrementAndGet(range(key));
        counted++;
      }
    }
    sourceRows.add(sign > 0 ? counted : 0);
  }

  private LongSet examine(BitSet ranges) {
    Map<Long, Tally> tallies = new HashMap<>();
    sides.readBoth(
        (rows, sign) -> {
          for (int row = 0; row < rows.size(); row++) {
            long key = rows.keyHash(row);
            if (ranges.get(range(key)) && counts(rows, row, key)) {
              tally(tallies, rows, row, key, sign);
            }
          }
        });
    LongSet keys = new LongOpenHashSet();
    tallies.forEach(
        (key, tally) -> {
          if (!shared || tally.surplus >= 0) {
            keys.add((long) key);
            note(tally);
          }
        });
    return keys;
  }

  private static void tally(
      Map<Long, Tally> tallies, HashedRows rows, int row, long key, int sign) {
    long hash = rows.rowHash(row, key);
    synchronized (tallies) {
      Tally tally = tallies.computeIfAbsent(key, unused -> new Tally(rows.describeKey(row)));
      tally.sum += sign * hash;
      tally.surplus += sign;
      if (tally.sum == 0) {
        tallies.remove(key);
      }
    }
  }

  private void note(Tally tally) {
    differences++;
    if (examples.size() < EXAMPLES) {
      Verdict.Kind kind =
          tally.surplus == 0
              ? Verdict.Kind.CHANGED
              : tally.surplus > 0 ? Verdict.Kind.MISSING_IN_LAKE : Verdict.Kind.ONLY_IN_LAKE;
      examples.add(new Verdict.Difference(kind, tally.key));
    }
  }

  private boolean counts(HashedRows rows, int row, long key) {
    return !rows.isSoftlyDeleted(row) && !inFlight.contains(key);
  }

  private static int range(long keyHash) {
    return (int) (keyHash >>> (Long.SIZE - RANGE_BITS));
  }
}
