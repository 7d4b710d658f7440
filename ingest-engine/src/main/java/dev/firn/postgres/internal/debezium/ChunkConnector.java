package dev.firn.postgres.internal.debezium;

import io.debezium.config.Configuration;
import io.debezium.connector.postgresql.PostgresConnector;
import io.debezium.connector.postgresql.PostgresConnectorConfig;
import io.debezium.connector.postgresql.PostgresConnectorTask;
import io.debezium.connector.postgresql.PostgresSchema;
import io.debezium.connector.postgresql.connection.PostgresConnection;
import io.debezium.connector.postgresql.connection.PostgresReplicationConnection;
import io.debezium.connector.postgresql.connection.ReplicationConnection;
import java.lang.reflect.Field;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Map;
import org.apache.kafka.common.config.ConfigValue;
import org.apache.kafka.connect.connector.Task;

/**
 * Debezium's PostgreSQL connector with a {@link ChunkMessageDecoder}. Public because Debezium
 * creates it.
 */
public final class ChunkConnector extends PostgresConnector {
  /** The setting that holds the SQL to run on the replication connection before it streams. */
  static final String SESSION_SQL = "firn.session.sql";

  @Override
  public Class<? extends Task> taskClass() {
    return ChunkTask.class;
  }

  /** Firn has a connection already, and has explained whatever was wrong. */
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
      Runnable setUp =
          () -> {
            try (Statement statement = connection.connection(false).createStatement()) {
              statement.execute(config.getConfig().getString(SESSION_SQL));
            } catch (SQLException e) {
              throw new IllegalStateException(e);
            }
          };
      try {
        // The decoder is an interface, but no setting chooses its class.
        Field decoder = PostgresReplicationConnection.class.getDeclaredField("messageDecoder");
        decoder.setAccessible(true);
        decoder.set(
            connection,
            new ChunkMessageDecoder(
                config.publicationName(),
                DebeziumSlotReader.forEngine(config.getConfig()).queue(),
                setUp));
      } catch (ReflectiveOperationException e) {
        throw new IllegalStateException("This is not the Debezium that Firn was built with", e);
      }
      return connection;
    }
  }
}
