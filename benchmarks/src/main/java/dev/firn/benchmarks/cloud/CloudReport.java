package dev.firn.benchmarks.cloud;

import java.util.Locale;

/** Two tables of text: what each kind of work takes, and what a month of it costs. */
public final class CloudReport {
  private static final String WORK = "%-44s %8s %9s %10s %8s %8s %8s %10s %10s%n";
  private static final String MONTH = "%-44s %8s %8s %8s %8s %8s %18s%n";

  private final StringBuilder work =
      new StringBuilder(
          WORK.formatted(
              "Work",
              "Seconds",
              "Catalog",
              "its KB",
              "GET",
              "PUT",
              "Deletes",
              "KB read",
              "KB written"));
  private final StringBuilder months =
      new StringBuilder(
          MONTH.formatted(
              "A month, in dollars",
              "Catalog",
              "GET",
              "PUT",
              "Storage",
              "Total",
              "The catalog's own"));

  public void addWork(String name, CloudCost cost) {
    addTraffic(name, number(cost.seconds(), 2), cost.ofFirn());
    addTraffic("  and the catalog's own", "", cost.ofCatalog());
  }

  public void addMonth(String name, CloudCost month) {
    MonthlyBill bill = MonthlyBill.of(month.ofFirn());
    months.append(
        MONTH.formatted(
            name,
            number(bill.catalog(), 2),
            number(bill.reads(), 2),
            number(bill.writes(), 2),
            number(bill.storage(), 2),
            number(bill.total(), 2),
            number(MonthlyBill.of(month.ofCatalog()).total(), 2)));
  }

  @Override
  public String toString() {
    return work + "\n" + months + "\n" + MonthlyBill.PRICES;
  }

  private void addTraffic(String name, String seconds, Traffic traffic) {
    work.append(
        WORK.formatted(
            name,
            seconds,
            number(traffic.catalog(), 1),
            number(traffic.catalogBytes() / 1000, 0),
            number(traffic.reads(), 1),
            number(traffic.writes(), 1),
            number(traffic.deletes(), 1),
            number(traffic.bytesRead() / 1000, 0),
            number(traffic.bytesWritten() / 1000, 0)));
  }

  private static String number(double value, int decimals) {
    return String.format(Locale.ROOT, "%,." + decimals + "f", value);
  }
}
