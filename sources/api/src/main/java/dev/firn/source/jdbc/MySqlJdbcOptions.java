package dev.firn.source.jdbc;

import static java.util.Objects.requireNonNull;

import dev.firn.source.config.ConfigNode;
import dev.firn.source.config.DatabaseUrl;
import dev.firn.source.support.NameSuggestions;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** The options of a MySQL URL, as the JDBC driver takes them. */
public final class MySqlJdbcOptions {
  public static final String SSL_MODE = "sslMode";

  /** TLS if the server has it. The driver has no such mode. */
  private static final String PREFERRED = "preferred";

  /**
   * The allowed options. Each either applies to the binlog connection too, or does not matter to
   * it.
   */
  private static final List<String> PARAMETERS =
      List.of(
          SSL_MODE,
          "serverSslCert",
          "trustStore",
          "trustStorePassword",
          "trustStoreType",
          "keyStore",
          "keyStorePassword",
          "keyStoreType",
          "keyPassword",
          "connectTimeout",
          "user",
          "password");

  /** Connects with some properties. */
  @FunctionalInterface
  public interface Connecting<T> {
    T with(Map<String, String> driver) throws SQLException;
  }

  private MySqlJdbcOptions() {}

  /**
   * Returns the driver's properties in a map that the caller may add to. Errors are reported at the
   * given node.
   */
  public static Map<String, String> read(ConfigNode node, DatabaseUrl url) {
    Map<String, String> driver =
        new HashMap<>(Map.of(SSL_MODE, PREFERRED, "connectTimeout", "10000"));
    url.parameters()
        .forEach(
            (given, value) -> {
              String name = given.equals("ssl-mode") ? SSL_MODE : given;
              if (!PARAMETERS.contains(name)) {
                throw node.error(
                    "has a parameter that Firn does not take.%s It takes %s"
                        .formatted(
                            NameSuggestions.hint(name, PARAMETERS), String.join(", ", PARAMETERS)));
              }
              driver.put(name, value);
            });
    // MySQL's own client has other words for some modes than the driver.
    String given = requireNonNull(driver.get(SSL_MODE)).toLowerCase(Locale.ROOT).replace('_', '-');
    String mode =
        switch (given) {
          case PREFERRED, "disable", "trust", "verify-ca", "verify-full" -> given;
          case "disabled" -> "disable";
          case "required" -> "trust";
          case "verify-identity" -> "verify-full";
          default ->
              throw node.error(
                  "takes as sslMode one of preferred, disabled, required, verify-ca and"
                      + " verify-full");
        };
    if (!requireNonNull(driver.get("connectTimeout")).matches("\\d{1,9}")) {
      throw node.error("takes as connectTimeout a number of milliseconds");
    }
    driver.put(SSL_MODE, mode);
    return driver;
  }

  /** Connects with options that were {@link #read}, in the best mode of TLS that they allow. */
  public static <T> T connect(Map<String, String> driver, Connecting<T> connecting)
      throws SQLException {
    if (!PREFERRED.equals(driver.get(SSL_MODE))) {
      return connecting.with(driver);
    }
    try {
      return connecting.with(inMode(driver, "trust"));
    } catch (SQLException e) {
      if (!isLackOfTls(e)) {
        throw e;
      }
      return connecting.with(inMode(driver, "disable"));
    }
  }

  /** Whether the driver refused to connect because the server has no TLS. */
  public static boolean isLackOfTls(SQLException failure) {
    return String.valueOf(failure.getMessage()).contains("ssl not enabled in the server");
  }

  private static Map<String, String> inMode(Map<String, String> driver, String mode) {
    Map<String, String> changed = new HashMap<>(driver);
    changed.put(SSL_MODE, mode);
    return Map.copyOf(changed);
  }
}
