package dev.firn.benchmarks.measure;

import java.util.Arrays;
import java.util.stream.DoubleStream;

/** Measurements of one thing. */
public final class Samples {
  private final double[] sorted;

  public Samples(DoubleStream values) {
    this.sorted = values.sorted().toArray();
  }

  public double median() {
    return (sorted[(sorted.length - 1) / 2] + sorted[sorted.length / 2]) / 2;
  }

  public double mean() {
    return Arrays.stream(sorted).average().orElseThrow();
  }

  /** The least sample that so many percent of them do not exceed. */
  public double percentile(int percent) {
    return sorted[(sorted.length * percent + 99) / 100 - 1];
  }
}
