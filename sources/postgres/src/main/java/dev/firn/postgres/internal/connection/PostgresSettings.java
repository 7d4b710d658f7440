package dev.firn.postgres.internal.connection;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import dev.firn.source.config.ConfigNode;
import dev.firn.source.config.DatabaseUrl;
import dev.firn.source.support.NameSuggestions;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.postgresql.PGProperty;

/**
 * How to reach a PostgreSQL database.
 *
 * @param hosts one server, or several among which Firn finds the primary
 * @param driver the JDBC driver's properties, the user and any password among them
 * @param directReader whether to read the log without Debezium
 * @param debezium Debezium settings to pass through
 * @param publication the name of a publication that somebody else has made, and that Firn only
 *     reads
 */
public record PostgresSettings(
    List<Host> hosts,
    String database,
    Map<String, String> driver,
    boolean directReader,
    Map<String, String> debezium,
    Optional<String> publication) {
  /** A server's address. */
  public record Host(String name, int port) {
    @Override
    public String toString() {
      return name + ":" + port;
    }
  }

  private static final int DEFAULT_PORT = 5432;

  /** The parameters by which libpq and the driver choose among hosts. */
  private static final List<String> HOST_CHOICES =
      List.of("target_session_attrs", "targetServerType");

  /**
   * The Debezium settings that users may change. All others decide which changes arrive, or when
   * the log is released.
   */
  private static final List<String> TUNABLE_DEBEZIUM_SETTINGS =
      List.of(
          "max.batch.size",
          "max.queue.size",
          "max.queue.size.in.bytes",
          "poll.interval.ms",
          "status.update.interval.ms",
          "slot.max.retries",
          "slot.retry.delay.ms",
          "lsn.flush.timeout.ms",
          "connection.validation.timeout.ms",
          "database.query.timeout.ms",
          "custom.metric.tags");

  public static PostgresSettings read(ConfigNode source) {
    source.allowKeys("type", "url", "password", "reader", "debezium", "publication");

    ConfigNode urlNode = source.require("url");
    String example = "postgresql://user@host:5432/database";
    List<DatabaseUrl> urls = DatabaseUrl.readAll(urlNode, "(?:jdbc:)?postgres(?:ql)?", example);
    DatabaseUrl url = urls.get(0);
    if (url.database().isEmpty()) {
      throw urlNode.error("must look like " + example);
    }
    Map<String, String> driver = new LinkedHashMap<>(url.parameters());
    if (urls.size() > 1) {
      for (String choice : HOST_CHOICES) {
        String wanted = driver.remove(choice);
        if (wanted != null && !wanted.matches("primary|master|read-write")) {
          throw urlNode.error(
              "has several hosts, of which Firn follows the primary, so leave out %s. To read a standby, name it alone"
                  .formatted(choice));
        }
      }
    }
    for (String name : driver.keySet()) {
      if (PGProperty.forName(name) == null) {
        List<String> known = Arrays.stream(PGProperty.values()).map(PGProperty::getName).toList();
        throw urlNode.error(
            "has a parameter that the driver does not know." + NameSuggestions.hint(name, known));
      }
    }
    source.findText("password").ifPresent(password -> driver.put("password", password));
    driver.putIfAbsent("user", System.getProperty("user.name"));
    return new PostgresSettings(
        urls.stream()
            .map(each -> new Host(each.host(), each.port().orElse(DEFAULT_PORT)))
            .distinct()
            .toList(),
        url.database(),
        Map.copyOf(driver),
        source.selects("reader", "debezium", "direct"),
        source.find("debezium").map(PostgresSettings::debezium).orElse(Map.of()),
        source.find("publication").map(PostgresSettings::publicationName));
  }

  public String user() {
    return requireNonNull(driver.get("user"));
  }

  /** The same settings with one host. */
  PostgresSettings at(Host host) {
    return new PostgresSettings(
        List.of(host), database, driver, directReader, debezium, publication);
  }

  /** The address alone. Never the password. */
  @Override
  public String toString() {
    return hosts.stream().map(Host::toString).collect(joining(",")) + "/" + database;
  }

  /** The name goes into the options of a replication command, which have their own quoting. */
  private static String publicationName(ConfigNode name) {
    if (!name.text().matches("[a-z_][a-z0-9_]{0,62}")) {
      throw name.error("takes up to 63 lower-case letters, digits and underscores");
    }
    return name.text();
  }

  private static Map<String, String> debezium(ConfigNode settings) {
    Map<String, String> passed = new HashMap<>();
    for (Map.Entry<String, ConfigNode> entry : settings.entries().entrySet()) {
      String key = entry.getKey();
      ConfigNode value = entry.getValue();
      if (!TUNABLE_DEBEZIUM_SETTINGS.contains(key)) {
        throw value.error(
            "is refused: Firn decides which changes Debezium delivers and when it releases"
                + " the log, and takes connection settings from source.url. You can set "
                + String.join(", ", TUNABLE_DEBEZIUM_SETTINGS));
      }
      passed.put(
          key,
          key.endsWith(".tags") ? value.text() : Long.toString(value.number(0, Integer.MAX_VALUE)));
    }
    return Map.copyOf(passed);
  }
}
