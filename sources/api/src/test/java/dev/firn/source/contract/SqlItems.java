package dev.firn.source.contract;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.List;

/** The contract's table {@code items} in a database that speaks SQL. */
public final class SqlItems {
  public static final String CREATE =
      "CREATE TABLE items (id bigint PRIMARY KEY, name varchar(100), qty bigint)";
  public static final String ADD_NOTE = "ALTER TABLE items ADD COLUMN note varchar(100)";

  private SqlItems() {}

  /** Makes the changes in one transaction. */
  public static void apply(Connection connection, List<ItemChange> changes) throws SQLException {
    connection.setAutoCommit(false);
    for (ItemChange change : changes) {
      Item item = change.after();
      if (item == null) {
        execute(connection, "DELETE FROM items WHERE id = ?", change.before().id());
      } else {
        execute(
            connection,
            change.before() == null
                ? "INSERT INTO items (name, qty, id) VALUES (?, ?, ?)"
                : "UPDATE items SET name = ?, qty = ? WHERE id = ?",
            item.name(),
            item.qty(),
            item.id());
        if (item.note() != null) {
          execute(connection, "UPDATE items SET note = ? WHERE id = ?", item.note(), item.id());
        }
      }
    }
    connection.commit();
    connection.setAutoCommit(true);
  }

  private static void execute(Connection connection, String sql, Object... values)
      throws SQLException {
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      for (int i = 0; i < values.length; i++) {
        statement.setObject(i + 1, values[i]);
      }
      statement.execute();
    }
  }
}
