package dev.firn.servers;

import dev.firn.servers.process.LocalServerException;
import java.util.Map;
import java.util.OptionalInt;
import java.util.Properties;

/** The major version of PostgreSQL that a whole run asks for. */
final class PostgresVersion {
  private static final String PROPERTY = "firn.postgres.version";
  private static final String VARIABLE = "FIRN_POSTGRES_VERSION";

  private PostgresVersion() {}

  static OptionalInt requested(Properties properties, Map<String, String> environment) {
    String property = properties.getProperty(PROPERTY, "");
    return property.isBlank()
        ? parse(VARIABLE, environment.getOrDefault(VARIABLE, "").strip())
        : parse(PROPERTY, property.strip());
  }

  private static OptionalInt parse(String origin, String text) {
    if (text.isEmpty()) {
      return OptionalInt.empty();
    }
    if (!text.matches("\\d{1,3}")) {
      throw new LocalServerException(
          origin + " must be a major version such as 18, but is '" + text + "'.");
    }
    return OptionalInt.of(Integer.parseInt(text));
  }
}
