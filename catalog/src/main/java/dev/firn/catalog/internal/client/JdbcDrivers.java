package dev.firn.catalog.internal.client;

import dev.firn.catalog.failure.Failures;
import java.sql.Driver;
import java.util.ServiceConfigurationError;
import java.util.ServiceLoader;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Registers the JDBC drivers that Firn's own class loader has. {@code DriverManager} looks for
 * drivers once in a JVM's life, and lets a class use only those of its own loader, while Flink
 * gives each job a new one.
 */
public final class JdbcDrivers {
  private static final Logger LOG = LoggerFactory.getLogger(JdbcDrivers.class);

  private JdbcDrivers() {}

  public static void register() {
    try {
      // A driver registers itself as its class is initialized.
      ServiceLoader.load(Driver.class, JdbcDrivers.class.getClassLoader()).forEach(unused -> {});
    } catch (ServiceConfigurationError e) {
      // It need not be the one that is wanted. If it is, connecting fails.
      LOG.warn("Cannot load a JDBC driver: {}.", Failures.describe(e));
    }
  }
}
