package dev.firn.source.jdbc;

import dev.firn.catalog.FirnException;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;

/**
 * A connection to a source database, whose failures are thrown as a {@link FirnException}.
 * Thread-safe.
 */
public abstract class JdbcSession implements AutoCloseable {
  /** Reads one row of a result. */
  @FunctionalInterface
  public interface RowReader<T> {
    T read(ResultSet row) throws SQLException;
  }

  private final Connection connection;

  protected JdbcSession(Connection connection) {
    this.connection = connection;
  }

  /** Returns a column's text, with the empty string for null. */
  public static String textOrEmpty(ResultSet row, int column) throws SQLException {
    return Objects.requireNonNullElse(row.getString(column), "");
  }

  /** Turns the driver's error into one that states the fix. */
  public abstract FirnException translate(SQLException failure);

  /**
   * Called after a query's last row. It throws a warning that means that the result is incomplete.
   */
  protected void checkWarnings(Statement statement) throws SQLException {}

  public Connection connection() {
    return connection;
  }

  /** A statement that sends its SQL as it is, without JDBC's escapes. */
  public Statement statement() throws SQLException {
    Statement statement = connection.createStatement();
    statement.setEscapeProcessing(false);
    return statement;
  }

  public synchronized void execute(String sql) {
    try (Statement statement = statement()) {
      statement.execute(sql);
    } catch (SQLException e) {
      throw translate(e);
    }
  }

  public synchronized <T> List<T> query(String sql, RowReader<T> reader) {
    try (Statement statement = statement();
        ResultSet rows = statement.executeQuery(sql)) {
      List<T> results = new ArrayList<>();
      while (rows.next()) {
        results.add(reader.read(rows));
      }
      checkWarnings(statement);
      return results;
    } catch (SQLException e) {
      throw translate(e);
    }
  }

  /** Runs a query that has at most one row. */
  public <T> Optional<T> queryFirst(String sql, RowReader<T> reader) {
    return query(sql, reader).stream().findFirst();
  }

  /** The first column of a query that has exactly one row. Null becomes the empty string. */
  public String queryValue(String sql) {
    return query(sql, row -> textOrEmpty(row, 1)).get(0);
  }

  public long queryLong(String sql) {
    return query(sql, row -> row.getLong(1)).get(0);
  }

  /** Reads a key and a value from each row. The map keeps the order of the rows. */
  public <K, V> Map<K, V> queryMap(String sql, RowReader<K> key, RowReader<V> value) {
    Map<K, V> map = new LinkedHashMap<>();
    query(sql, row -> Map.entry(key.read(row), value.read(row)))
        .forEach(entry -> map.put(entry.getKey(), entry.getValue()));
    return map;
  }

  public boolean hasRows(String sql) {
    return !query(sql, row -> true).isEmpty();
  }

  /** Drops the connection. Another thread may call this to end a running statement. */
  public void abort() {
    try {
      connection.abort(Runnable::run);
    } catch (SQLException e) {
      throw translate(e);
    }
  }

  /**
   * Tells the server before closing, so that it logs no broken connection. Only for an idle
   * session.
   */
  @Override
  public void close() {
    try {
      connection.close();
    } catch (SQLException e) {
      abort();
    }
  }
}
