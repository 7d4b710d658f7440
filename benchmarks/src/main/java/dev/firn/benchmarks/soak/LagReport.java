package dev.firn.benchmarks.soak;

import dev.firn.benchmarks.measure.Samples;
import dev.firn.benchmarks.measure.Target;
import dev.firn.benchmarks.soak.Application.Transaction;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.ToLongFunction;

/** The time from each write's commit until the lake showed it, in commit intervals. */
public final class LagReport {
  private static final int MAX_INTERVALS = 3;

  private final List<Double> all = new ArrayList<>();
  private final List<Double> migrating = new ArrayList<>();
  private final List<Double> others = new ArrayList<>();

  /**
   * A write counts as one to a table that is being migrated if a migration of that table ran while
   * the write was on its way, or in the {@value #MAX_INTERVALS} intervals before it.
   *
   * @param arrival the {@link System#nanoTime} at which the lake showed a write
   */
  public LagReport(
      Application.History history, ToLongFunction<Transaction> arrival, Duration interval) {
    for (Transaction write : history.writes()) {
      if (write.table().equals(SoakDatabase.BROKEN)) {
        continue;
      }
      long arrived = arrival.applyAsLong(write);
      long from = write.committed() - MAX_INTERVALS * interval.toNanos();
      boolean migrated =
          history.migrations().stream()
              .anyMatch(
                  migration ->
                      migration.table().equals(write.table())
                          && migration.committed() - from >= 0
                          && arrived - migration.started() >= 0);
      double lag = (double) (arrived - write.committed()) / interval.toNanos();
      all.add(lag);
      (migrated ? migrating : others).add(lag);
    }
  }

  /** It covers the tables that are being migrated too. */
  public Target target() {
    return Target.atMost(
        "Commit intervals within which 99% of writes are readable",
        samples(all).percentile(99), MAX_INTERVALS);
  }

  @Override
  public String toString() {
    return String.format(
            Locale.ROOT,
            "%-32s %9s %7s %7s %7s%n",
            "Lag, in commit intervals",
            "writes",
            "median",
            "99%",
            "worst")
        + line("All healthy tables", all)
        + line("  while being migrated", migrating)
        + line("  at other times", others);
  }

  private static String line(String label, List<Double> lags) {
    if (lags.isEmpty()) {
      return String.format(Locale.ROOT, "%-32s %9d%n", label, 0);
    }
    Samples samples = samples(lags);
    return String.format(
        Locale.ROOT,
        "%-32s %,9d %7.2f %7.2f %7.2f%n",
        label,
        lags.size(),
        samples.median(),
        samples.percentile(99),
        samples.percentile(100));
  }

  private static Samples samples(List<Double> values) {
    return new Samples(values.stream().mapToDouble(Double::doubleValue));
  }
}
