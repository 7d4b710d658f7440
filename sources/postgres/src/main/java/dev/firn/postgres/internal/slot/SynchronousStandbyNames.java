package dev.firn.postgres.internal.slot;

import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.source.support.TransientSettings;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Finds out whether {@code synchronous_standby_names} matches Firn's replication connection. The
 * application's commits could then wait for the lake, or count as safe with no standby having them.
 */
public final class SynchronousStandbyNames {
  private static final Pattern TOKEN = Pattern.compile("\"((?:[^\"]|\"\")*)\"|\\(|[^\\s,()\"]+");

  private SynchronousStandbyNames() {}

  /** Returns the problem and its fix. A standby ignores the setting. */
  public static Optional<String> findProblem(PostgresSession session) {
    String setting =
        session.queryValue(
            "SELECT CASE WHEN NOT pg_is_in_recovery() THEN"
                + " current_setting('synchronous_standby_names') END");
    String name = session.initialApplicationName();
    if (!matches(setting, name)) {
      return Optional.empty();
    }
    return Optional.of(
        "PostgreSQL at %s has synchronous_standby_names = '%s', so Firn, which connects as \"%s\", could become a synchronous standby, and the application's commits would depend on it. List the real standbys there by name, and reload. If one of them has Firn's name, end source.url with ?ApplicationName=another"
            .formatted(session.server(), setting, name));
  }

  public static void requireNoMatch(PostgresSession session) {
    Optional<String> problem = findProblem(session);
    if (problem.isPresent()) {
      // Patroni's strict mode sets * for as long as it has no standby, as after a failover.
      throw TransientSettings.refusal(problem.get());
    }
  }

  /** The setting is a list, which may be in parentheses after a method and a number. */
  public static boolean matches(String setting, String applicationName) {
    List<String> names = new ArrayList<>();
    for (Matcher token = TOKEN.matcher(setting); token.find(); ) {
      if (token.group().equals("(")) {
        names.clear();
      } else {
        names.add(token.group(1) == null ? token.group() : token.group(1).replace("\"\"", "\""));
      }
    }
    return names.stream()
        .anyMatch(name -> name.equals("*") || name.equalsIgnoreCase(applicationName));
  }
}
