package dev.firn.benchmarks;

import java.util.Arrays;
import java.util.stream.DoubleStream;

/** Measurements of one thing. */
final class Samples {
  private final double[] sorted;

  Samples(DoubleStream values) {
    this.sorted = values.sorted().toArray();
  }

  double median() {
    return (sorted[(sorted.length - 1) / 2] + sorted[sorted.length / 2]) / 2;
  }

  double mean() {
    return Arrays.stream(sorted).average().orElseThrow();
  }

  /** The least sample that so many percent of them do not exceed. */
  double percentile(int percent) {
    return sorted[(sorted.length * percent + 99) / 100 - 1];
  }
}
