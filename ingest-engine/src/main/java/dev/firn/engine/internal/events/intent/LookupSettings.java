package dev.firn.engine.internal.events.intent;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.settings.Node;
import dev.firn.engine.internal.source.Finding;
import java.net.URLDecoder;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The database that intents are about. Its {@code toString} has no secret.
 *
 * @param url for JDBC, with no user in front of the host
 * @param driver the JDBC driver's properties, the user and any password among them
 * @param patience how long after its intent a write may become visible
 */
public record LookupSettings(String url, Map<String, String> driver, Duration patience) {
  private static final Duration DEFAULT_WAIT = Duration.ofSeconds(10);
  private static final Pattern SERVER =
      Pattern.compile(
          "(?:jdbc:)?(?<kind>postgres|postgresql|mysql|mariadb)://(?:(?<user>[^:/?]*)(?::(?<password>[^/?]*))?@)?(?<rest>[^/@?]+/.*)");

  public static LookupSettings read(Node lookup) {
    lookup.allowKeys("url", "user", "password", "wait");
    Node node = lookup.require("url");
    String url = node.text().strip();
    Map<String, String> driver = new HashMap<>();
    Matcher server = SERVER.matcher(url);
    if (server.matches()) {
      url =
          "jdbc:"
              + (server.group("kind").startsWith("p") ? "postgresql" : "mariadb")
              + "://"
              + server.group("rest");
      for (String part : List.of("user", "password")) {
        Optional.ofNullable(server.group(part))
            .ifPresent(
                text ->
                    driver.put(
                        part,
                        URLDecoder.decode(
                            text.replaceAll("%(?![0-9a-fA-F]{2})", "%25").replace("+", "%2B"),
                            UTF_8)));
      }
    } else if (!url.matches("jdbc:(?!postgres|mysql|mariadb)\\w+:.*")) {
      // The value stays out of the message, as it may hold a password.
      throw node.error(
          "must look like postgresql://user@host:5432/database or mysql://user@host:3306/database,"
              + " or be another JDBC URL. Give a password with special characters as"
              + " lookup.password");
    }
    for (String part : List.of("user", "password")) {
      lookup.find(part).ifPresent(value -> driver.put(part, value.text()));
    }
    return new LookupSettings(
        url, Map.copyOf(driver), lookup.find("wait").map(Node::duration).orElse(DEFAULT_WAIT));
  }

  public Finding check() {
    try (Lookup lookup = Lookup.open(this)) {
      return Finding.ok("lookup", "%s answers: %s.".formatted(this, lookup.product()));
    } catch (FirnException e) {
      return Finding.failure("lookup", String.valueOf(e.getMessage()));
    }
  }

  /** Drivers quote their URL. */
  String withoutSecrets(String text) {
    String password = driver.getOrDefault("password", "");
    String clean = text.replace(url, toString());
    return password.isEmpty() ? clean : clean.replace(password, "***");
  }

  @Override
  public String toString() {
    Matcher server = SERVER.matcher(url);
    return server.matches()
        ? server.group("rest").replaceFirst("[?;].*", "")
        : "the " + url.split(":", -1)[1] + " database";
  }
}
