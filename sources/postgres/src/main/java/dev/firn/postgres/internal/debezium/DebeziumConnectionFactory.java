package dev.firn.postgres.internal.debezium;

import dev.firn.catalog.FirnException;
import io.debezium.jdbc.JdbcConfiguration;
import io.debezium.jdbc.JdbcConnection;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Opens Debezium's connections as Firn opens its own. Debezium's own factory cannot express every
 * database name or host in a URL, and would need the password among its settings. Public because
 * Debezium creates it.
 */
public final class DebeziumConnectionFactory implements JdbcConnection.ConnectionFactory {
  /** The driver properties that Debezium sets differently for each kind of connection. */
  private static final List<String> DEBEZIUM_PROPERTIES = List.of("replication", "preferQueryMode");

  @Override
  public Connection connect(JdbcConfiguration configuration) throws SQLException {
    Map<String, String> overrides = new HashMap<>(configuration.asMap());
    overrides.keySet().retainAll(DEBEZIUM_PROPERTIES);
    try {
      return DebeziumSlotReader.forEngine(configuration).connect(overrides);
    } catch (FirnException e) {
      throw new SQLException(e.getMessage(), e);
    }
  }
}
