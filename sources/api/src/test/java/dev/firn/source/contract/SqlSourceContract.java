package dev.firn.source.contract;

import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;

/** The contract for a database that is changed through JDBC. */
public abstract class SqlSourceContract extends SourceContract {
  @AutoClose private Connection connection;

  /** Makes an empty database, and returns the keys and values of {@code source} for it. */
  protected abstract Map<String, Object> createDatabase(String name) throws Exception;

  protected abstract Connection connect(String name) throws SQLException;

  @Override
  protected final Map<String, Object> createSource() throws Exception {
    Map<String, Object> source = createDatabase(pipeline());
    connection = connect(pipeline());
    query(SqlItems.CREATE);
    return source;
  }

  @Override
  protected void apply(List<ItemChange> transaction) throws SQLException {
    SqlItems.apply(connection, transaction);
  }

  @Override
  protected void addNoteColumn() {
    query(SqlItems.ADD_NOTE);
  }

  /** Runs a statement, and returns the first column of its rows, if it has any. */
  protected final List<String> query(String sql) {
    try (Statement statement = connection.createStatement()) {
      List<String> values = new ArrayList<>();
      ResultSet rows = statement.execute(sql) ? statement.getResultSet() : null;
      while (rows != null && rows.next()) {
        values.add(rows.getString(1));
      }
      return values;
    } catch (SQLException e) {
      throw new AssertionError(sql, e);
    }
  }
}
