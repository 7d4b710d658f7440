package dev.firn.postgres.internal.debezium;

import dev.firn.postgres.internal.slot.ChunkQueue;
import io.debezium.config.Configuration;
import io.debezium.connector.postgresql.PostgresConnector;
import io.debezium.connector.postgresql.PostgresConnectorConfig;
import io.debezium.connector.postgresql.PostgresConnectorTask;
import io.debezium.connector.postgresql.PostgresSchema;
import io.debezium.connector.postgresql.connection.PostgresConnection;
import io.debezium.connector.postgresql.connection.PostgresReplicationConnection;
import io.debezium.connector.postgresql.connection.ReplicationConnection;
import java.sql.SQLException;
import java.util.Map;
import org.apache.kafka.common.config.ConfigValue;
import org.apache.kafka.connect.connector.Task;

/**
 * Debezium's PostgreSQL connector with a {@link ChunkMessageDecoder}. Public because Debezium
 * creates it.
 */
public final class ChunkConnector extends PostgresConnector {

  @Override
  public Class<? extends Task> taskClass() {
    return ChunkTask.class;
  }

  /** Does nothing: Firn has connected already, and has reported any problem in its own words. */
  @Override
  protected void validateConnection(Map<String, ConfigValue> values, Configuration configuration) {}

  /** The connector's task. */
  public static final class ChunkTask extends PostgresConnectorTask {
    @Override
    protected ReplicationConnection buildReplicationConnection(
        PostgresConnection jdbc, PostgresSchema schema, PostgresConnectorConfig config)
        throws SQLException {
      PostgresReplicationConnection connection =
          (PostgresReplicationConnection) super.buildReplicationConnection(jdbc, schema, config);
      ChunkQueue queue = DebeziumSlotReader.forEngine(config.getConfig()).queue();
      new DebeziumInternals()
          .replaceDecoder(connection, new ChunkMessageDecoder(config.publicationName(), queue));
      return connection;
    }
  }
}
