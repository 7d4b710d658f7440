package dev.firn.benchmarks;

import java.util.List;
import java.util.function.ToDoubleFunction;

/** What one run took. A figure that this system cannot measure is NaN. */
record Cost(double wallSeconds, double cpuSeconds, double peakBytes) {
  /** The median of each figure, taken on its own. */
  static Cost median(List<Cost> runs) {
    return new Cost(
        median(runs, Cost::wallSeconds),
        median(runs, Cost::cpuSeconds),
        median(runs, Cost::peakBytes));
  }

  private static double median(List<Cost> runs, ToDoubleFunction<Cost> figure) {
    double[] sorted = runs.stream().mapToDouble(figure).sorted().toArray();
    return (sorted[(sorted.length - 1) / 2] + sorted[sorted.length / 2]) / 2;
  }
}
