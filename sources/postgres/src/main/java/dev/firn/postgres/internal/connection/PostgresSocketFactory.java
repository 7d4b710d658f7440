package dev.firn.postgres.internal.connection;

import static java.util.Objects.requireNonNull;

import dev.firn.source.jdbc.WatchedSocket;
import dev.firn.source.jdbc.WatchedSocketFactory;
import java.io.IOException;
import java.net.Socket;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Properties;
import javax.net.SocketFactory;
import org.jspecify.annotations.Nullable;
import org.postgresql.PGProperty;
import org.postgresql.core.SocketFactoryFactory;

/**
 * Watches the sockets of one connection, also those of a factory that the URL names. Public because
 * the driver creates it.
 */
public final class PostgresSocketFactory extends WatchedSocketFactory {
  private static final String LIMIT = "firn.stallLimit";
  private static final String USERS_FACTORY = "firn.socketFactory";

  private final SocketFactory sockets;
  private final Duration limit;
  private volatile @Nullable WatchedSocket last;

  public PostgresSocketFactory(Properties driver) throws SQLException {
    Properties original = new Properties();
    driver.stringPropertyNames().forEach(key -> original.put(key, driver.getProperty(key)));
    PGProperty.SOCKET_FACTORY.set(original, driver.getProperty(USERS_FACTORY));
    this.sockets = SocketFactoryFactory.getSocketFactory(original);
    this.limit = Duration.parse(driver.getProperty(LIMIT));
  }

  /** Makes the driver use this factory. */
  static void install(Properties driver, Duration limit) {
    String users = PGProperty.SOCKET_FACTORY.getOrNull(driver);
    if (users != null) {
      driver.setProperty(USERS_FACTORY, users);
    }
    PGProperty.SOCKET_FACTORY.set(driver, PostgresSocketFactory.class.getName());
    driver.setProperty(LIMIT, limit.toString());
  }

  @Override
  public Socket createSocket() throws IOException {
    WatchedSocket socket = new WatchedSocket(sockets.createSocket(), limit);
    last = socket;
    return socket;
  }

  /** Right after connecting, this is the connection's socket, underneath any TLS. */
  WatchedSocket lastSocket() {
    return requireNonNull(last);
  }
}
