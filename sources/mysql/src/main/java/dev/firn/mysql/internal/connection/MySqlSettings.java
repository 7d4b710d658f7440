package dev.firn.mysql.internal.connection;

import static java.util.Objects.requireNonNull;

import dev.firn.mysql.internal.position.BinlogOffset;
import dev.firn.source.SourceMonitor;
import dev.firn.source.config.ConfigNode;
import dev.firn.source.config.DatabaseUrl;
import dev.firn.source.jdbc.MySqlJdbcOptions;
import java.util.Map;
import java.util.Optional;

/**
 * How to reach a MySQL or MariaDB server.
 *
 * @param database the one to follow; empty for all but the server's own
 * @param driver the JDBC driver's properties, the user and any password among them
 * @param gtids whether positions are to be GTIDs, if the file says
 * @param start where a new pipeline begins, in place of a first copy
 * @param sockets those of the connections that were opened with these settings
 */
public record MySqlSettings(
    String host,
    int port,
    String database,
    Map<String, String> driver,
    Optional<Boolean> gtids,
    Optional<String> start,
    SocketGroup sockets) {

  private static final int DEFAULT_PORT = 3306;
  private static final String SCHEME = "(?i:(?:jdbc:)?(?:mysql|mariadb))";

  public static MySqlSettings read(ConfigNode source) {
    source.allowKeys("type", "url", "password", "positions", "start");
    ConfigNode node = source.require("url");
    DatabaseUrl url = DatabaseUrl.read(node, SCHEME, "mysql://user@host:3306/database");
    Map<String, String> driver = MySqlJdbcOptions.read(node, url);
    source.findText("password").ifPresent(password -> driver.put("password", password));
    driver.putIfAbsent("user", System.getProperty("user.name"));
    return new MySqlSettings(
        url.host(),
        url.port().orElse(DEFAULT_PORT),
        url.database(),
        Map.copyOf(driver),
        source.find("positions").map(form -> form.oneOf("gtid", "file").equals("gtid")),
        source.find("start").map(MySqlSettings::start),
        new SocketGroup(SourceMonitor.NONE));
  }

  public String user() {
    return requireNonNull(driver.get("user"));
  }

  public String sslMode() {
    return requireNonNull(driver.get(MySqlJdbcOptions.SSL_MODE));
  }

  MySqlSettings withDriver(Map<String, String> changed) {
    return new MySqlSettings(host, port, database, changed, gtids, start, sockets);
  }

  /** The same settings, for connections that do not share the fate of the earlier ones. */
  public MySqlSettings inNewGroup(SourceMonitor monitor) {
    return new MySqlSettings(host, port, database, driver, gtids, start, new SocketGroup(monitor));
  }

  /** The address alone. Never the password. */
  @Override
  public String toString() {
    return host + ":" + port + "/" + database;
  }

  private static String start(ConfigNode node) {
    String text = node.text().replaceAll("\\s", "");
    try {
      if (text.isEmpty()) {
        throw new IllegalArgumentException("no position");
      }
      BinlogOffset.parse(text, false);
      return text;
    } catch (IllegalArgumentException e) {
      throw node.error(
          "must be a file and offset such as binlog.000042:1570, a GTID set such as"
              + " 3e11fa47-71ca-11e1-9e33-c80aa9429562:1-77, or MariaDB's GTIDs such as 0-1-77");
    }
  }
}
