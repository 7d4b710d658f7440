package dev.firn.benchmarks;

import java.util.List;
import java.util.function.ToDoubleFunction;

/**
 * What one run took. A figure that does not apply, or that this system cannot measure, is NaN.
 *
 * @param writtenBytes the size of the files that it added to the lake
 */
record Cost(double wallSeconds, double cpuSeconds, double peakBytes, double writtenBytes) {
  /** The median of each figure, taken on its own. */
  static Cost median(List<Cost> runs) {
    return new Cost(
        median(runs, Cost::wallSeconds),
        median(runs, Cost::cpuSeconds),
        median(runs, Cost::peakBytes),
        median(runs, Cost::writtenBytes));
  }

  Cost withWritten(long bytes) {
    return new Cost(wallSeconds, cpuSeconds, peakBytes, (double) bytes);
  }

  private static double median(List<Cost> runs, ToDoubleFunction<Cost> figure) {
    return new Samples(runs.stream().mapToDouble(figure)).median();
  }
}
