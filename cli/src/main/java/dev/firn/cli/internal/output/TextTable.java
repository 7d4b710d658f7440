package dev.firn.cli.internal.output;

import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.regex.Pattern;

/**
 * Aligned columns for a person to read. The first rows set the widths, so any number can follow.
 */
public final class TextTable {
  private static final int SAMPLE_ROWS = 1000;
  private static final int MAX_COLUMN_WIDTH = 80;

  private static final Pattern CONTROL = Pattern.compile("\\p{Cc}");

  private final PrintWriter out;
  private final int[] widths;
  private final List<List<String>> bufferedRows = new ArrayList<>();
  private boolean started;

  public TextTable(List<String> header, PrintWriter out) {
    this.out = out;
    this.widths = new int[header.size()];
    add(header);
  }

  /** Escapes control characters, so that data cannot send commands to the terminal. */
  public static String printable(String text) {
    return CONTROL
        .matcher(text.replace("\n", "\\n"))
        .replaceAll(
            control -> "\\\\x" + HexFormat.of().toHexDigits((byte) control.group().charAt(0)));
  }

  public void add(List<String> row) {
    List<String> cells = row.stream().map(TextTable::printable).toList();
    if (started) {
      print(cells);
      return;
    }
    Arrays.setAll(
        widths,
        column -> Math.min(MAX_COLUMN_WIDTH, Math.max(widths[column], cells.get(column).length())));
    bufferedRows.add(cells);
    if (bufferedRows.size() > SAMPLE_ROWS) {
      finish();
    }
  }

  public void finish() {
    if (!started) {
      bufferedRows.add(1, Arrays.stream(widths).mapToObj("-"::repeat).toList());
      bufferedRows.forEach(this::print);
      bufferedRows.clear();
      started = true;
    }
  }

  private void print(List<String> cells) {
    StringBuilder line = new StringBuilder();
    for (int column = 0; column < cells.size(); column++) {
      String cell = cells.get(column);
      line.append(cell);
      if (column + 1 < cells.size()) {
        line.append(" ".repeat(Math.max(0, widths[column] - cell.length()) + 2));
      }
    }
    out.println(line);
  }
}
