package dev.firn.query;

import dev.firn.servers.LocalMySql;
import java.sql.SQLException;

class MariaDbContractTest extends PipelineContract {
  @Override
  SourceUnderTest open(Rig rig) throws SQLException {
    return new MySqlItems(LocalMySql.Flavor.MARIADB, rig.name());
  }
}
