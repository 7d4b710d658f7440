package dev.firn.benchmarks.measure;

import java.util.List;
import java.util.function.ToDoubleFunction;

/**
 * What one run took. A figure that does not apply, or that this system cannot measure, is NaN.
 *
 * @param writtenBytes the size of the files that it added to the lake
 */
public record ProcessCost(
    double wallSeconds, double cpuSeconds, double peakBytes, double writtenBytes) {
  /** The median of each figure, taken on its own. */
  public static ProcessCost median(List<ProcessCost> runs) {
    return new ProcessCost(
        median(runs, ProcessCost::wallSeconds),
        median(runs, ProcessCost::cpuSeconds),
        median(runs, ProcessCost::peakBytes),
        median(runs, ProcessCost::writtenBytes));
  }

  public ProcessCost withWritten(long bytes) {
    return new ProcessCost(wallSeconds, cpuSeconds, peakBytes, (double) bytes);
  }

  private static double median(List<ProcessCost> runs, ToDoubleFunction<ProcessCost> figure) {
    return new Samples(runs.stream().mapToDouble(figure)).median();
  }
}
