package dev.firn.benchmarks;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;

/** The runs of one phase of the comparison. */
final class Results {
  private static final String LINE = "%-28s %9s %9s %10s %11s %11s %8s\n";

  private final Phase phase;
  private final long rows;
  private final Map<Entrant, List<Cost>> runs = new EnumMap<>(Entrant.class);
  private final Map<Entrant, String> faults = new EnumMap<>(Entrant.class);

  Results(Phase phase, long rows) {
    this.phase = phase;
    this.rows = rows;
  }

  void add(Entrant entrant, Cost cost) {
    runs.computeIfAbsent(entrant, unused -> new ArrayList<>()).add(cost);
  }

  void markWrong(Entrant entrant, String fault) {
    faults.put(entrant, fault);
  }

  Set<Entrant> entrants() {
    return runs.keySet();
  }

  Set<Entrant> wrong() {
    return faults.keySet();
  }

  String heading() {
    return String.format(Locale.ROOT, "%s: %,d", phase.title(), rows);
  }

  Cost median(Entrant entrant) {
    return Cost.median(requireNonNull(runs.get(entrant)));
  }

  double rowsPerSecond(Entrant entrant) {
    return rows / median(entrant).wallSeconds();
  }

  String table() {
    double limit =
        runs.containsKey(Entrant.LIMIT) ? median(Entrant.LIMIT).wallSeconds() : Double.NaN;
    StringBuilder table =
        new StringBuilder(
            LINE.formatted(heading(), "wall", "CPU", "peak RSS", "written", "rows/s", "x limit"));
    for (Entrant entrant : entrants()) {
      Cost cost = median(entrant);
      table.append(
          LINE.formatted(
              "  " + entrant.title(),
              figure("%.2f s", cost.wallSeconds()),
              figure("%.2f s", cost.cpuSeconds()),
              figure("%,.0f MB", cost.peakBytes() / (1 << 20)),
              figure("%,.1f MB", cost.writtenBytes() / (1 << 20)),
              figure("%,.0f", rowsPerSecond(entrant)),
              figure("%.1f", cost.wallSeconds() / limit)));
    }
    faults.values().forEach(fault -> table.append("  WRONG: ").append(fault).append('\n'));
    return table.toString();
  }

  private static String figure(String format, double value) {
    return Double.isNaN(value) ? "n/a" : String.format(Locale.ROOT, format, value);
  }
}
