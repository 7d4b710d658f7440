package dev.firn.engine.internal.mysql;

import static java.util.Objects.requireNonNull;

import dev.firn.engine.internal.settings.DatabaseUrl;
import dev.firn.engine.internal.settings.Nearest;
import dev.firn.engine.internal.settings.Node;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.settings.SourceSettings;
import dev.firn.engine.internal.source.Memory;
import dev.firn.engine.internal.source.Source;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * How to reach a MySQL or MariaDB server.
 *
 * @param database the one to follow; empty for all but the server's own
 * @param driver the JDBC driver's properties, the user and any password among them
 * @param gtids whether positions are to be GTIDs, if the file says
 * @param start where a new pipeline begins, in place of a first copy
 */
public record MySqlSettings(
    String host,
    int port,
    String database,
    Map<String, String> driver,
    Optional<Boolean> gtids,
    Optional<String> start)
    implements SourceSettings {
  static final String SSL_MODE = "sslMode";
  static final String PREFERRED = "preferred";

  private static final int DEFAULT_PORT = 3306;
  private static final String SCHEME = "(?i:(?:jdbc:)?(?:mysql|mariadb))";

  /** Those that hold for the binlog's connection too, or do not bear on it. */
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

  /** MySQL's words, and the driver's. */
  private static final Map<String, String> SSL_MODES =
      Map.of(
          PREFERRED,
          PREFERRED,
          "disabled",
          "disable",
          "disable",
          "disable",
          "required",
          "trust",
          "trust",
          "trust",
          "verify-ca",
          "verify-ca",
          "verify-identity",
          "verify-full",
          "verify-full",
          "verify-full");

  public static MySqlSettings read(Node source) {
    source.allowKeys("type", "url", "password", "positions", "start");
    Node node = source.require("url");
    DatabaseUrl url = DatabaseUrl.read(node, SCHEME, "mysql://user@host:3306/database");
    Map<String, String> driver =
        new HashMap<>(Map.of(SSL_MODE, PREFERRED, "connectTimeout", "10000"));
    url.parameters()
        .forEach(
            (given, value) -> {
              String name = given.equals("ssl-mode") ? SSL_MODE : given;
              if (!PARAMETERS.contains(name)) {
                throw node.error(
                    "has a parameter that Firn does not take.%s It takes %s"
                        .formatted(Nearest.hint(name, PARAMETERS), String.join(", ", PARAMETERS)));
              }
              driver.put(name, value);
            });
    String mode =
        SSL_MODES.get(
            requireNonNull(driver.get(SSL_MODE)).toLowerCase(Locale.ROOT).replace('_', '-'));
    if (mode == null) {
      throw node.error(
          "takes as sslMode one of preferred, disabled, required, verify-ca and verify-full");
    }
    if (!requireNonNull(driver.get("connectTimeout")).matches("\\d{1,9}")) {
      throw node.error("takes as connectTimeout a number of milliseconds");
    }
    driver.put(SSL_MODE, mode);
    source
        .find("password")
        .filter(password -> !password.text().isEmpty())
        .ifPresent(password -> driver.put("password", password.text()));
    driver.putIfAbsent("user", System.getProperty("user.name"));
    return new MySqlSettings(
        url.host(),
        url.port().orElse(DEFAULT_PORT),
        url.database(),
        Map.copyOf(driver),
        source.find("positions").map(form -> form.oneOf("gtid", "file").equals("gtid")),
        source.find("start").map(MySqlSettings::start));
  }

  @Override
  public Source connect(PipelineSettings pipeline, Supplier<Memory> memory) {
    return new MySqlSource(Server.connect(this), pipeline, memory);
  }

  String user() {
    return requireNonNull(driver.get("user"));
  }

  String sslMode() {
    return requireNonNull(driver.get(SSL_MODE));
  }

  MySqlSettings withSslMode(String mode) {
    Map<String, String> changed = new HashMap<>(driver);
    changed.put(SSL_MODE, mode);
    return new MySqlSettings(host, port, database, Map.copyOf(changed), gtids, start);
  }

  /** The address alone. Never the password. */
  @Override
  public String toString() {
    return host + ":" + port + "/" + database;
  }

  private static String start(Node node) {
    String text = node.text().replaceAll("\\s", "");
    try {
      if (text.isEmpty()) {
        throw new IllegalArgumentException("no position");
      }
      Progress.parse(text, false);
      return text;
    } catch (IllegalArgumentException e) {
      throw node.error(
          "must be a file and offset such as binlog.000042:1570, a GTID set such as"
              + " 3e11fa47-71ca-11e1-9e33-c80aa9429562:1-77, or MariaDB's GTIDs such as 0-1-77");
    }
  }
}
