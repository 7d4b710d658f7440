package dev.firn.examples;

import java.io.PrintStream;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.Locale;

/** What an analyst asks Trino about the shop. */
final class Dashboard {
  private static final String ORDERS =
      """
      SELECT count(*), count_if(status = 'new'), count_if(status = 'paid'),
        count_if(status = 'shipped'), sum(total), to_unixtime(max(placed_at))
      FROM shop.public.orders
      """;
  private static final String BEST_SELLERS =
      """
      SELECT p.name, sum(l.quantity), sum(l.quantity * l.price) AS revenue
      FROM shop.public.order_lines l JOIN shop.public.products p ON p.id = l.product_id
      GROUP BY p.name ORDER BY revenue DESC LIMIT 3
      """;

  /**
   * Holds only if both tables show the same moment of the shop, as the plugin's catalog has them.
   */
  static final String BALANCE =
      """
      SELECT count(*), count_if(o.total IS DISTINCT FROM l.total)
      FROM shop_firn.public.orders o FULL JOIN (
        SELECT order_id, sum(quantity * price) AS total FROM shop_firn.public.order_lines GROUP BY 1
      ) l ON l.order_id = o.id
      """;

  private final Connection trino;
  private final PrintStream out;

  Dashboard(Connection trino, PrintStream out) {
    this.trino = trino;
    this.out = out;
  }

  void printHeading() {
    out.printf(
        Locale.ROOT,
        "  %6s %8s %7s %7s %8s %14s %14s%n",
        "time",
        "orders",
        "new",
        "paid",
        "shipped",
        "revenue",
        "newest order");
  }

  void printOrders(Duration elapsed) throws SQLException {
    try (Statement statement = trino.createStatement();
        ResultSet row = statement.executeQuery(ORDERS)) {
      row.next();
      out.printf(
          Locale.ROOT,
          "  %4d s %,8d %,7d %,7d %,8d %,14.2f %8.1f s ago%n",
          elapsed.toSeconds(),
          row.getLong(1),
          row.getLong(2),
          row.getLong(3),
          row.getLong(4),
          row.getBigDecimal(5),
          System.currentTimeMillis() / 1000.0 - row.getDouble(6));
    }
  }

  /** Returns whether every order has the total of its lines. */
  boolean printBalance() throws SQLException {
    try (Statement statement = trino.createStatement();
        ResultSet row = statement.executeQuery(BALANCE)) {
      row.next();
      out.printf(
          Locale.ROOT,
          "  %,d orders, of which %,d differ from the sum of their lines%n",
          row.getLong(1),
          row.getLong(2));
      return row.getLong(2) == 0;
    }
  }

  void printBestSellers() throws SQLException {
    try (Statement statement = trino.createStatement();
        ResultSet row = statement.executeQuery(BEST_SELLERS)) {
      while (row.next()) {
        out.printf(
            Locale.ROOT,
            "  %-16s %,6d sold %,14.2f%n",
            row.getString(1),
            row.getLong(2),
            row.getBigDecimal(3));
      }
    }
  }
}
