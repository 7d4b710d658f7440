package com.example.sqlite;

import dev.firn.catalog.FirnException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** A connection that throws Firn's exceptions. */
record Sqlite(Path file, Connection connection) {
  static Sqlite open(Path file) {
    String url = "jdbc:sqlite:" + file.toUri() + "?mode=rw&busy_timeout=10000";
    try {
      return new Sqlite(file, DriverManager.getConnection(url));
    } catch (SQLException e) {
      throw new FirnException.BadSettings("Cannot open " + file + ". Check source.path.", e);
    }
  }

  static String quote(String name) {
    return '"' + name.replace("\"", "\"\"") + '"';
  }

  void forEachRow(String sql, Consumer<List<Object>> action) {
    try (Statement statement = connection.createStatement()) {
      ResultSet rows = statement.execute(sql) ? statement.getResultSet() : null;
      while (rows != null && rows.next()) {
        List<Object> row = new ArrayList<>();
        while (row.size() < rows.getMetaData().getColumnCount()) {
          Object value = rows.getObject(row.size() + 1);
          value = value instanceof byte[] bytes ? ByteBuffer.wrap(bytes) : value;
          row.add(value instanceof Integer number ? (Object) number.longValue() : value);
        }
        action.accept(row);
      }
    } catch (SQLException e) {
      throw new FirnException.OutsideFailure("SQLite failed: " + e.getMessage(), e);
    }
  }

  List<List<Object>> run(String sql) {
    List<List<Object>> rows = new ArrayList<>();
    forEachRow(sql, rows::add);
    return rows;
  }

  void close() {
    try {
      connection.close();
    } catch (SQLException e) {
      throw new FirnException.OutsideFailure("SQLite failed: " + e.getMessage(), e);
    }
  }
}
