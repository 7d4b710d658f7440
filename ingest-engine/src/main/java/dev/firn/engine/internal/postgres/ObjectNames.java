package dev.firn.engine.internal.postgres;

import java.time.Duration;
import java.util.HashMap;
import java.util.Map;

/**
 * Digests of the names that values such as a {@code regclass} print as. Renaming or dropping an
 * object changes those values with no row event, so a column of such a type is compared whenever
 * its digest has changed.
 *
 * <p>A new object changes the digest too, as it may have been named by a row and then renamed.
 * After a change, a digest stands for some minutes. Otherwise an application that makes tables all
 * the time would never let a comparison finish.
 */
final class ObjectNames {
  private static final Duration PAUSE_AFTER_CHANGE = Duration.ofMinutes(5);

  /** Objects below this oid are built in. Of those, only roles and schemas get renamed. */
  private static final String MADE_LATER = " WHERE oid >= 16384";

  /** A type that prints names, and the catalog of the objects that have them. */
  private record Kind(String type, String catalog) {}

  private static final Kind ROLES = new Kind("regrole", "pg_roles");

  /** By the oid of a column's type. 1033 is aclitem. */
  private static final Map<Long, Kind> KINDS =
      Map.ofEntries(
          Map.entry(24L, new Kind("regproc", "pg_proc" + MADE_LATER)),
          Map.entry(1033L, ROLES),
          Map.entry(2202L, new Kind("regprocedure", "pg_proc" + MADE_LATER)),
          Map.entry(2203L, new Kind("regoper", "pg_operator" + MADE_LATER)),
          Map.entry(2204L, new Kind("regoperator", "pg_operator" + MADE_LATER)),
          Map.entry(2205L, new Kind("regclass", "pg_class" + MADE_LATER)),
          Map.entry(2206L, new Kind("regtype", "pg_type" + MADE_LATER)),
          Map.entry(3734L, new Kind("regconfig", "pg_ts_config" + MADE_LATER)),
          Map.entry(3769L, new Kind("regdictionary", "pg_ts_dict" + MADE_LATER)),
          Map.entry(4089L, new Kind("regnamespace", "pg_namespace")),
          Map.entry(4096L, ROLES),
          Map.entry(4191L, new Kind("regcollation", "pg_collation" + MADE_LATER)));

  private static final String QUERY =
      """
      SELECT coalesce(count(*) || ':' || sum(hashtextextended(oid || name, 0)), '')
      FROM (SELECT oid, oid::%s::text AS name FROM %s) objects WHERE name !~ '^pg_(temp|toast)'
      """;

  private record Digest(String text, long standsUntilNanos) {}

  private final Session session;
  private final Map<Kind, Digest> digests = new HashMap<>();

  ObjectNames(Session session) {
    this.session = session;
  }

  /** Empty for a type that prints no names. */
  String digest(long type) {
    Kind kind = KINDS.get(type);
    if (kind == null) {
      return "";
    }
    long now = System.nanoTime();
    Digest last = digests.get(kind);
    if (last != null && now - last.standsUntilNanos < 0) {
      return last.text;
    }
    String text = session.value(QUERY.formatted(kind.type, kind.catalog));
    boolean changed = last != null && !last.text.equals(text);
    digests.put(kind, new Digest(text, changed ? now + PAUSE_AFTER_CHANGE.toNanos() : now));
    return text;
  }
}
