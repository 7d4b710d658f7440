package dev.firn.benchmarks;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** The runs of one phase. The first contender is the limit that the others are measured by. */
final class Results {
  private static final String LINE = "%-32s %9s %9s %10s %11s %8s\n";

  private final String title;
  private final long rows;
  private final Map<String, List<Cost>> runs = new LinkedHashMap<>();

  Results(String title, long rows) {
    this.title = title;
    this.rows = rows;
  }

  void add(String contender, Cost cost) {
    runs.computeIfAbsent(contender, name -> new ArrayList<>()).add(cost);
  }

  Cost median(String contender) {
    return Cost.median(requireNonNull(runs.get(contender)));
  }

  String table() {
    String heading = String.format(Locale.ROOT, "%s: %,d", title, rows);
    double limit = Cost.median(runs.values().iterator().next()).wallSeconds();
    StringBuilder table =
        new StringBuilder(LINE.formatted(heading, "wall", "CPU", "peak RSS", "rows/s", "x limit"));
    runs.forEach(
        (name, costs) -> {
          Cost cost = Cost.median(costs);
          table.append(
              LINE.formatted(
                  "  " + name,
                  figure("%.2f s", cost.wallSeconds()),
                  figure("%.2f s", cost.cpuSeconds()),
                  figure("%,.0f MB", cost.peakBytes() / (1 << 20)),
                  figure("%,.0f", rows / cost.wallSeconds()),
                  figure("%.1f", cost.wallSeconds() / limit)));
        });
    return table.toString();
  }

  private static String figure(String format, double value) {
    return Double.isNaN(value) ? "n/a" : String.format(Locale.ROOT, format, value);
  }
}
