package dev.firn.benchmarks.measure;

import java.math.BigDecimal;
import java.util.Locale;

/** A figure beside the bound that Firn is meant to keep. */
public record Target(String subject, double figure, String bound, boolean met) {
  public static Target atLeast(String subject, double figure, double least) {
    return new Target(subject, figure, "at least " + plain(least), figure >= least);
  }

  public static Target atMost(String subject, double figure, double most) {
    return new Target(subject, figure, "at most " + plain(most), figure <= most);
  }

  @Override
  public String toString() {
    String verdict = Double.isNaN(figure) ? "not measured" : met ? "met" : "missed";
    return String.format(Locale.ROOT, "  %-60s %7.2f  %s: %s", subject, figure, bound, verdict);
  }

  private static String plain(double bound) {
    return BigDecimal.valueOf(bound).stripTrailingZeros().toPlainString();
  }
}
