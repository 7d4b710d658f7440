package dev.firn.benchmarks.cloud;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import org.junit.jupiter.api.Test;

class MonthlyBillTest {
  @Test
  void chargesTheStatedPricesAndKeepsATenthOfAMonthsBytes() {
    double gigabyte = 1L << 30;
    MonthlyBill bill =
        MonthlyBill.of(new Traffic(2e6, 9e9, 10e6, 3e6, 7e6, 500 * gigabyte, 1000 * gigabyte));

    assertThat(new double[] {bill.catalog(), bill.reads(), bill.writes(), bill.storage()})
        .containsExactly(new double[] {2, 4, 15, 2.3}, within(1e-9));
    assertThat(bill.total()).isCloseTo(23.3, within(1e-9));
  }
}
