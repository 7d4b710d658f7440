package com.example.sqlite;

import dev.firn.source.contract.SqlSourceContract;
import dev.firn.source.table.TableName;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.Map;

class SqliteSourceContractTest extends SqlSourceContract {
  @Override
  protected Map<String, Object> createDatabase(String name) {
    return Map.of("type", "sqlite", "path", name + ".db");
  }

  @Override
  protected Connection connect(String name) throws SQLException {
    return DriverManager.getConnection("jdbc:sqlite:" + folder().resolve(name + ".db"));
  }

  @Override
  protected TableName table() {
    return new TableName("main", "items");
  }

  @Override
  protected void loseLog() {
    query("DELETE FROM firn_" + pipeline());
  }
}
