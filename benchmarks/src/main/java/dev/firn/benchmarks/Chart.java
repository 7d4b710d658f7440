package dev.firn.benchmarks;

import dev.firn.benchmarks.contenders.ContenderKind;
import java.util.List;
import java.util.Locale;

/** Rows per second by contender, as an SVG of bars that needs no other file. */
final class Chart {
  private static final int WIDTH = 760;
  private static final int MARGIN = 16;
  private static final int LABEL_WIDTH = 200;
  private static final int LONGEST_BAR = 430;
  private static final int ROW_HEIGHT = 26;
  private static final int BAR_HEIGHT = 18;

  private final StringBuilder body = new StringBuilder();
  private int baseline = MARGIN;

  private Chart() {}

  /** Draws a panel for each phase, each to its own scale. */
  static String svg(List<PhaseResults> phases) {
    Chart chart = new Chart();
    phases.forEach(chart::panel);
    // The background keeps the text readable on a dark page.
    return String.format(
        Locale.ROOT,
        """
        <svg xmlns="http://www.w3.org/2000/svg" width="%1$d" height="%2$d" viewBox="0 0 %1$d %2$d"
             font-family="sans-serif" font-size="13" fill="#1f2328" role="img">
        <title>Rows per second, by contender</title>
        <rect width="%1$d" height="%2$d" fill="#ffffff"/>
        %3$s</svg>
        """,
        WIDTH,
        chart.baseline,
        chart.body);
  }

  private void panel(PhaseResults results) {
    baseline += MARGIN;
    text(MARGIN, " font-weight=\"bold\"", results.heading() + " (rows/s, whole process)");
    double most =
        results.entrants().stream().mapToDouble(results::rowsPerSecond).max().orElseThrow();
    for (ContenderKind entrant : results.entrants()) {
      baseline += ROW_HEIGHT;
      double rate = results.rowsPerSecond(entrant);
      long length = Math.round(LONGEST_BAR * rate / most);
      text(LABEL_WIDTH - 8, " text-anchor=\"end\"", entrant.title());
      body.append(
          String.format(
              Locale.ROOT,
              "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"%s\"/>\n",
              LABEL_WIDTH,
              baseline - BAR_HEIGHT + 4,
              length,
              BAR_HEIGHT,
              entrant.reader().isPresent() ? "#1f6feb" : "#9aa4af"));
      String note = results.wrong().contains(entrant) ? " (wrong)" : "";
      text(LABEL_WIDTH + length + 6, "", String.format(Locale.ROOT, "%,.0f%s", rate, note));
    }
    baseline += MARGIN + 4;
  }

  private void text(long x, String attributes, String text) {
    body.append("<text x=\"%s\" y=\"%s\"%s>%s</text>\n".formatted(x, baseline, attributes, text));
  }
}
