package dev.firn.postgres.internal.debezium;

import static java.util.Objects.requireNonNull;

import io.debezium.jdbc.JdbcConfiguration;
import io.debezium.jdbc.JdbcConnection;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Properties;

/**
 * Opens Debezium's connections as Firn opens its own. Debezium's way cannot spell every database
 * name or host, and would need the password among its settings. Public because Debezium creates it.
 */
public final class DebeziumConnectionFactory implements JdbcConnection.ConnectionFactory {
  /** What Debezium sets to tell one kind of its connections from another. */
  private static final List<String> DEBEZIUM_PROPERTIES =
      List.of("replication", "preferQueryMode", "assumeMinServerVersion", "ApplicationName");

  @Override
  public Connection connect(JdbcConfiguration configuration) throws SQLException {
    DebeziumSlotReader.Target target = DebeziumSlotReader.forEngine(configuration).target();
    Properties properties = new Properties();
    properties.putAll(target.driver());
    DEBEZIUM_PROPERTIES.stream()
        .filter(configuration::hasKey)
        .forEach(key -> properties.setProperty(key, configuration.getString(key)));
    return requireNonNull(new org.postgresql.Driver().connect(target.url(), properties));
  }
}
