package dev.firn.query;

import dev.firn.servers.LocalMySql;
import dev.firn.source.contract.ItemChange;
import dev.firn.source.contract.SqlItems;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Locale;

/** The contract's source in MySQL or MariaDB. */
final class MySqlItems implements SourceUnderTest {
  private final LocalMySql server;
  private final String database;
  private final Connection session;

  MySqlItems(LocalMySql.Flavor flavor, String database) throws SQLException {
    this.server = SharedServers.mysql(flavor);
    this.database = database;
    server.createDatabase(database);
    this.session = server.connect(database);
    MySqlPipeline.execute(session, SqlItems.CREATE);
  }

  @Override
  public String yaml() {
    String type = server.flavor().name().toLowerCase(Locale.ROOT);
    return "{type: %s, url: '%1$s://root@%s/%s'}".formatted(type, server.address(), database);
  }

  @Override
  public String rule() {
    return "match: " + table();
  }

  @Override
  public String table() {
    return database + ".items";
  }

  @Override
  public void apply(List<ItemChange> changes) throws SQLException {
    SqlItems.apply(session, changes);
  }

  @Override
  public void addNoteColumn() {
    MySqlPipeline.execute(session, SqlItems.ADD_NOTE);
  }

  @Override
  public void loseLog() {
    MySqlPipeline.purge(session);
  }

  @Override
  public void close() throws SQLException {
    session.close();
  }
}
