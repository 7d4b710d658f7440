package dev.firn.engine.internal.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.firn.engine.internal.settings.Nearest;
import dev.firn.engine.internal.settings.Node;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.settings.SourceSettings;
import dev.firn.engine.internal.source.Memory;
import dev.firn.engine.internal.source.Source;
import java.net.URLDecoder;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.postgresql.PGProperty;

/**
 * How to reach a PostgreSQL database.
 *
 * @param driver the JDBC driver's properties, the user and any password among them
 * @param direct whether to read the log without Debezium
 * @param debezium Debezium settings to pass through
 * @param publication one that somebody else has made, and that Firn only reads
 */
public record PostgresSettings(
    String host,
    int port,
    String database,
    Map<String, String> driver,
    boolean direct,
    Map<String, String> debezium,
    Optional<String> publication)
    implements SourceSettings {
  private static final int DEFAULT_PORT = 5432;
  private static final Pattern URL = url("[^/?]*", "\\w+=.*");

  /**
   * People paste passwords without encoding them. This is only the second guess, because it would
   * take an {@code @} among the parameters for the end of a password.
   */
  private static final Pattern URL_WITH_ANY_PASSWORD = url(".*", ".*");

  /**
   * What may be tuned. Everything else decides which changes arrive, or when the log is released.
   */
  private static final List<String> TUNABLE =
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

  public static PostgresSettings read(Node source) {
    source.allowKeys("type", "url", "password", "reader", "debezium", "publication");

    Node urlNode = source.require("url");
    String text = urlNode.text().strip();
    Matcher url = (URL.matcher(text).matches() ? URL : URL_WITH_ANY_PASSWORD).matcher(text);
    if (!url.matches()) {
      // The value stays out of the message, as it may hold a password.
      throw urlNode.error("must look like postgresql://user@host:5432/database");
    }
    Map<String, String> driver = new LinkedHashMap<>();
    for (String pair : Objects.requireNonNullElse(url.group("query"), "").split("&", -1)) {
      String[] parts = pair.split("=", 2);
      if (parts.length == 2 && PGProperty.forName(parts[0]) != null) {
        driver.put(parts[0], decode(parts[1]));
      } else if (!pair.isEmpty()) {
        List<String> known = Arrays.stream(PGProperty.values()).map(PGProperty::getName).toList();
        throw urlNode.error(
            "has a parameter that the driver does not know." + Nearest.hint(parts[0], known));
      }
    }
    for (String part : List.of("user", "password")) {
      if (url.group(part) != null) {
        driver.put(part, decode(url.group(part)));
      }
    }
    source
        .find("password")
        .filter(password -> !password.text().isEmpty())
        .ifPresent(password -> driver.put("password", password.text()));
    driver.putIfAbsent("user", System.getProperty("user.name"));
    int port = url.group("port") == null ? DEFAULT_PORT : Integer.parseInt(url.group("port"));
    if (port < 1 || port > 65_535) {
      throw urlNode.error("has the port " + port + ", which is not between 1 and 65535");
    }
    return new PostgresSettings(
        url.group("host"),
        port,
        decode(url.group("database")),
        Map.copyOf(driver),
        source
            .find("reader")
            .filter(reader -> reader.oneOf("debezium", "direct").equals("direct"))
            .isPresent(),
        source.find("debezium").map(PostgresSettings::debezium).orElse(Map.of()),
        source.find("publication").map(PostgresSettings::publicationName));
  }

  @Override
  public Source connect(PipelineSettings pipeline, Supplier<Memory> memory) {
    return new PostgresSource(this, pipeline, Session.open(this));
  }

  public String user() {
    return requireNonNull(driver.get("user"));
  }

  /** The address alone. Never the password. */
  @Override
  public String toString() {
    return host + ":" + port + "/" + database;
  }

  /** The name goes into the options of a replication command, which have their own quoting. */
  private static String publicationName(Node name) {
    if (!name.text().matches("[a-z_][a-z0-9_]{0,62}")) {
      throw name.error("takes up to 63 lower-case letters, digits and underscores");
    }
    return name.text();
  }

  private static Pattern url(String password, String query) {
    return Pattern.compile(
        "(?i:(?:jdbc:)?postgres(?:ql)?)://(?:(?<user>[^:/?]*)(?::(?<password>"
            + password
            + "))?@)?(?<host>\\[[0-9a-fA-F:.]+]|[\\w.-]+)(?::(?<port>\\d{1,5}))?"
            + "/(?<database>[^?/]+)(?:\\?(?<query>"
            + query
            + "))?");
  }

  private static Map<String, String> debezium(Node settings) {
    Map<String, String> passed = new HashMap<>();
    settings
        .entries()
        .forEach(
            (key, value) -> {
              if (!TUNABLE.contains(key)) {
                throw value.error(
                    "is refused: Firn decides which changes Debezium delivers and when it releases"
                        + " the log, and takes connection settings from source.url. You can set "
                        + String.join(", ", TUNABLE));
              }
              passed.put(
                  key,
                  key.endsWith(".tags")
                      ? value.text()
                      : Long.toString(value.number(0, Integer.MAX_VALUE)));
            });
    return Map.copyOf(passed);
  }

  /** Unlike in a form, a plus is a plus; and a lone percent sign is taken as it stands. */
  private static String decode(String text) {
    return URLDecoder.decode(
        text.replaceAll("%(?![0-9a-fA-F]{2})", "%25").replace("+", "%2B"), UTF_8);
  }
}
