package dev.firn.postgres;

import dev.firn.servers.LocalPostgres;
import dev.firn.source.contract.SqlSourceContract;
import dev.firn.source.table.TableName;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;

@Tag("server")
class PostgresSourceContractTest extends SqlSourceContract {
  @AutoClose private static LocalPostgres server;

  @BeforeAll
  static void start() {
    server = LocalPostgres.builder().setting("max_replication_slots", "30").start();
  }

  @Override
  protected Map<String, Object> createDatabase(String name) {
    server.createDatabase(name);
    return Map.of("type", "postgres", "url", server.url(name));
  }

  @Override
  protected Connection connect(String name) throws SQLException {
    return server.connect(name);
  }

  @Override
  protected TableName table() {
    return new TableName("public", "items");
  }

  @Override
  protected void loseLog() {
    String own = " FROM pg_replication_slots WHERE database = current_database()";
    await("the slot is free", () -> query("SELECT slot_name" + own + " AND active").isEmpty());
    query("SELECT pg_drop_replication_slot(slot_name)" + own);
  }
}
