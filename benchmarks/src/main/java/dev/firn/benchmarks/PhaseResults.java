package dev.firn.benchmarks;

import static java.util.Objects.requireNonNull;

import dev.firn.benchmarks.contenders.ContenderKind;
import dev.firn.benchmarks.measure.ProcessCost;
import dev.firn.benchmarks.workload.Phase;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;

/** The runs of one phase of the comparison. */
final class PhaseResults {
  private static final String LINE = "%-28s %9s %9s %10s %11s %11s %8s\n";

  private final Phase phase;
  private final long rows;
  private final Map<ContenderKind, List<ProcessCost>> runs = new EnumMap<>(ContenderKind.class);
  private final Map<ContenderKind, String> faults = new EnumMap<>(ContenderKind.class);

  PhaseResults(Phase phase, long rows) {
    this.phase = phase;
    this.rows = rows;
  }

  void add(ContenderKind entrant, ProcessCost cost) {
    runs.computeIfAbsent(entrant, unused -> new ArrayList<>()).add(cost);
  }

  void markWrong(ContenderKind entrant, String fault) {
    faults.put(entrant, fault);
  }

  Set<ContenderKind> entrants() {
    return runs.keySet();
  }

  Set<ContenderKind> wrong() {
    return faults.keySet();
  }

  String heading() {
    return String.format(Locale.ROOT, "%s: %,d", phase.title(), rows);
  }

  ProcessCost median(ContenderKind entrant) {
    return ProcessCost.median(requireNonNull(runs.get(entrant)));
  }

  double rowsPerSecond(ContenderKind entrant) {
    return rows / median(entrant).wallSeconds();
  }

  String table() {
    double limit =
        runs.containsKey(ContenderKind.LIMIT)
            ? median(ContenderKind.LIMIT).wallSeconds()
            : Double.NaN;
    StringBuilder table =
        new StringBuilder(
            LINE.formatted(heading(), "wall", "CPU", "peak RSS", "written", "rows/s", "x limit"));
    for (ContenderKind entrant : entrants()) {
      ProcessCost cost = median(entrant);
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
