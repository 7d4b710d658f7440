package dev.firn.benchmarks;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class ResultsTest {
  @Test
  void printsMediansBesideTheLimit() {
    Results results = new Results("Rows copied", 2_000_000);
    results.add("Limit", new Cost(1, Double.NaN, Double.NaN));
    results.add("Limit", new Cost(3, Double.NaN, Double.NaN));
    results.add("Firn", new Cost(50, 7, 300 << 20));
    results.add("Firn", new Cost(4, 9, 100 << 20));
    results.add("Firn", new Cost(5, 8, 200 << 20));

    assertThat(results.table().lines().map(line -> line.strip().replaceAll(" {2,}", " | ")))
        .containsExactly(
            "Rows copied: 2,000,000 | wall | CPU | peak RSS | rows/s | x limit",
            "Limit | 2.00 s | n/a | n/a | 1,000,000 | 1.0",
            "Firn | 5.00 s | 8.00 s | 200 MB | 400,000 | 2.5");
  }
}
