package dev.firn.events.internal.intent;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.catalog.FirnException;
import dev.firn.source.CheckFinding;
import dev.firn.source.config.ConfigNode;
import dev.firn.source.config.DatabaseUrl;
import dev.firn.source.jdbc.MySqlJdbcOptions;
import java.net.URLEncoder;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * The database that intents are about. Its {@code toString} has no secret.
 *
 * @param url for JDBC; only that of another database than PostgreSQL and MySQL may hold secrets
 * @param driver the JDBC driver's properties, the user and any password among them
 * @param maxWait how long after its intent a write may become visible
 */
public record LookupSettings(String url, Map<String, String> driver, Duration maxWait) {
  private static final Duration DEFAULT_WAIT = Duration.ofSeconds(10);

  public static LookupSettings read(ConfigNode lookup) {
    lookup.allowKeys("url", "user", "password", "wait");
    ConfigNode node = lookup.require("url");
    String url = node.text().strip();
    Map<String, String> driver = new HashMap<>();
    boolean postgres = url.matches("(?is)(jdbc:)?postgres.*");
    if (postgres || !url.matches("(?s)jdbc:(?!mysql|mariadb)\\w+:.*")) {
      DatabaseUrl parts =
          DatabaseUrl.read(
              node,
              "(?:jdbc:)?(?:postgres(?:ql)?|mysql|mariadb)",
              "postgresql://user@host:5432/database or mysql://user@host:3306, or be another JDBC"
                  + " URL");
      driver.putAll(postgres ? parts.parameters() : MySqlJdbcOptions.read(node, parts));
      url =
          "jdbc:"
              + (postgres ? "postgresql" : "mariadb")
              + "://"
              + parts.host()
              + (parts.port().isPresent() ? ":" + parts.port().getAsInt() : "")
              + "/"
              + (postgres ? URLEncoder.encode(parts.database(), UTF_8) : parts.database());
    }
    for (String part : List.of("user", "password")) {
      lookup.findText(part).ifPresent(value -> driver.put(part, value));
    }
    return new LookupSettings(
        url,
        Map.copyOf(driver),
        lookup.find("wait").map(ConfigNode::duration).orElse(DEFAULT_WAIT));
  }

  public CheckFinding check() {
    try (RowLookupClient lookup = RowLookupClient.open(this)) {
      return CheckFinding.ok("lookup", "%s answers: %s.".formatted(this, lookup.product()));
    } catch (FirnException e) {
      return CheckFinding.failure("lookup", String.valueOf(e.getMessage()));
    }
  }

  /** Removes the URL and the password from a driver's message. */
  String withoutSecrets(String text) {
    String password = driver.getOrDefault("password", "");
    String clean = text.replace(url, toString());
    return password.isEmpty() ? clean : clean.replace(password, "***");
  }

  @Override
  public String toString() {
    return isPostgres() || isMySql()
        ? url.substring(url.indexOf("//") + 2)
        : "the " + url.split(":", -1)[1] + " database";
  }

  boolean isPostgres() {
    return url.startsWith("jdbc:postgresql:");
  }

  boolean isMySql() {
    return url.startsWith("jdbc:mariadb:");
  }
}
