package dev.firn.query;

import dev.firn.servers.LocalMySql;
import java.sql.SQLException;

class MySqlContractTest extends PipelineContract {
  @Override
  SourceUnderTest open(PipelineFixture fixture) throws SQLException {
    return new MySqlItems(LocalMySql.Flavor.MYSQL, fixture.name());
  }
}
