package dev.firn.benchmarks.cloud;

import java.time.Duration;

/**
 * What a month's traffic costs, in US dollars. The live tables and Firn's machine are not in it.
 *
 * @param storage for old files, if all that is written stays for the default retention
 */
public record MonthlyBill(double catalog, double reads, double writes, double storage) {
  public static final Duration MONTH = Duration.ofDays(30);
  public static final String PRICES =
      """
      Prices: $5 for a million PUT, POST or LIST requests, $0.40 for a million GET or HEAD, deletes
      and transfer free, $0.023 for a GB and month, and $1 for a million requests to the catalog.\
      """;

  private static final double PER_WRITE = 5e-6;
  private static final double PER_READ = 0.4e-6;
  private static final double PER_CATALOG_REQUEST = 1e-6;
  private static final double PER_BYTE_AND_MONTH = 0.023 / (1L << 30);
  private static final Duration RETENTION = Duration.ofDays(3);

  public static MonthlyBill of(Traffic month) {
    double retainedBytes = month.bytesWritten() * RETENTION.toDays() / MONTH.toDays();
    return new MonthlyBill(
        month.catalog() * PER_CATALOG_REQUEST,
        month.reads() * PER_READ,
        month.writes() * PER_WRITE,
        retainedBytes * PER_BYTE_AND_MONTH);
  }

  public double total() {
    return catalog + reads + writes + storage;
  }
}
