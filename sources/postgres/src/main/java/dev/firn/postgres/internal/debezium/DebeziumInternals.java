package dev.firn.postgres.internal.debezium;

import dev.firn.source.jdbc.LibraryField;
import io.debezium.connector.postgresql.connection.MessageDecoder;
import io.debezium.connector.postgresql.connection.PostgresReplicationConnection;

/** The only access to a private field of Debezium. Creating one checks that Debezium has it. */
public final class DebeziumInternals {
  private final LibraryField messageDecoder =
      new LibraryField(
          "Debezium " + io.debezium.connector.postgresql.Module.version(),
          PostgresReplicationConnection.class,
          "messageDecoder",
          MessageDecoder.class);

  /**
   * The decoder is an interface, but Debezium takes it from a closed enum, and the connection's
   * constructor is private.
   */
  void replaceDecoder(PostgresReplicationConnection connection, MessageDecoder decoder) {
    messageDecoder.set(connection, decoder);
  }
}
