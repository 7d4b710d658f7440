package dev.firn.query;

import dev.firn.servers.LocalMySql;
import java.sql.SQLException;

class MariaDbContractTest extends PipelineContract {
  @Override
  SourceUnderTest open(PipelineFixture fixture) throws SQLException {
    return new MySqlItems(LocalMySql.Flavor.MARIADB, fixture.name());
  }
}
