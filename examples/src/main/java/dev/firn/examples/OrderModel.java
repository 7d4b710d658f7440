package dev.firn.examples;

import dev.firn.examples.support.CheckoutCommand;
import java.io.IOException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Types;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Runs {@code order_model.sql}, an incremental model on {@code system.changes}, as dbt would. */
final class OrderModel {
  private final Connection trino;
  private final String position;
  private final String merge;

  /** Creates the model's table. */
  OrderModel(Connection trino) throws IOException, SQLException {
    List<String> script =
        List.of(CheckoutCommand.resource(OrderModel.class, "order_model.sql").split(";", -1));
    try (Statement statement = trino.createStatement()) {
      statement.execute(script.get(0));
      statement.execute(script.get(1));
    }
    this.trino = trino;
    this.position = script.get(2);
    this.merge = script.get(3);
  }

  /** Merges what has changed since the last run, and returns how many orders that is. */
  long update() throws SQLException {
    try (Statement statement = trino.createStatement();
        ResultSet last = statement.executeQuery(position);
        PreparedStatement run = trino.prepareStatement(merge)) {
      last.next();
      run.setObject(1, last.getObject(1), Types.BIGINT);
      return run.executeLargeUpdate();
    }
  }

  /** Whether the model has exactly the source's orders. */
  boolean agreesWith(Connection source) throws SQLException {
    return rows(trino, "SELECT id, status, cents FROM shop.mart.orders WHERE NOT deleted")
        .equals(rows(source, "SELECT id, status, (total * 100)::bigint FROM orders"));
  }

  private static Set<String> rows(Connection database, String query) throws SQLException {
    Set<String> rows = new HashSet<>();
    try (Statement statement = database.createStatement();
        ResultSet row = statement.executeQuery(query)) {
      while (row.next()) {
        rows.add(row.getLong(1) + " " + row.getString(2) + " " + row.getLong(3));
      }
    }
    return rows;
  }
}
