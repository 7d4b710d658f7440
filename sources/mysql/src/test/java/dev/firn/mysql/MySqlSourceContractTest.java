package dev.firn.mysql;

import dev.firn.servers.LocalMySql;
import dev.firn.source.contract.SqlSourceContract;
import dev.firn.source.table.TableName;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;

@Tag("server")
class MySqlSourceContractTest extends SqlSourceContract {
  @AutoClose private static LocalMySql server;

  @BeforeAll
  static void start() {
    server = LocalMySql.start(LocalMySql.Flavor.MYSQL);
  }

  @Override
  protected Map<String, Object> createDatabase(String name) {
    server.createDatabase(name);
    return Map.of("type", "mysql", "url", "mysql://root@" + server.address() + "/" + name);
  }

  @Override
  protected Connection connect(String name) throws SQLException {
    return server.connect(name);
  }

  @Override
  protected TableName table() {
    return new TableName(pipeline(), "items");
  }

  /** A file stays for as long as a reader that has gone still has it open. */
  @Override
  protected void loseLog() {
    query("FLUSH BINARY LOGS");
    await(
        "the old files are gone",
        () -> {
          List<String> files = query("SHOW BINARY LOGS");
          query("PURGE BINARY LOGS TO '" + files.get(files.size() - 1) + "'");
          return files.size() == 1;
        });
  }
}
