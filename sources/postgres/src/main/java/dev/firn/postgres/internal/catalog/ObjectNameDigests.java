package dev.firn.postgres.internal.catalog;

import dev.firn.postgres.internal.connection.PostgresSession;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;

/**
 * Digests of the names that values such as a {@code regclass} print as. Renaming or dropping an
 * object changes those values with no row event, so a column of such a type is compared whenever
 * its digest has changed.
 *
 * <p>A new object changes the digest too, as it may have been named by a row and then renamed.
 * After a change, a digest is reused for some minutes. Otherwise an application that makes tables
 * all the time would never let a comparison finish.
 */
final class ObjectNameDigests {
  private static final Duration PAUSE_AFTER_CHANGE = Duration.ofMinutes(5);

  /** Objects below this oid are built in. Of those, only roles and schemas get renamed. */
  private static final String NOT_BUILT_IN = " WHERE oid >= 16384";

  /** A type that prints names, and the catalog of the objects that have them. */
  private record AliasType(String type, String catalog) {}

  private static final AliasType ROLES = new AliasType("regrole", "pg_roles");

  /** By the oid of a column's type. 1033 is aclitem. */
  private static final Map<Long, AliasType> ALIAS_TYPES =
      Map.ofEntries(
          Map.entry(24L, new AliasType("regproc", "pg_proc" + NOT_BUILT_IN)),
          Map.entry(1033L, ROLES),
          Map.entry(2202L, new AliasType("regprocedure", "pg_proc" + NOT_BUILT_IN)),
          Map.entry(2203L, new AliasType("regoper", "pg_operator" + NOT_BUILT_IN)),
          Map.entry(2204L, new AliasType("regoperator", "pg_operator" + NOT_BUILT_IN)),
          Map.entry(2205L, new AliasType("regclass", "pg_class" + NOT_BUILT_IN)),
          Map.entry(2206L, new AliasType("regtype", "pg_type" + NOT_BUILT_IN)),
          Map.entry(3734L, new AliasType("regconfig", "pg_ts_config" + NOT_BUILT_IN)),
          Map.entry(3769L, new AliasType("regdictionary", "pg_ts_dict" + NOT_BUILT_IN)),
          Map.entry(4089L, new AliasType("regnamespace", "pg_namespace")),
          Map.entry(4096L, ROLES),
          Map.entry(4191L, new AliasType("regcollation", "pg_collation" + NOT_BUILT_IN)));

  private static final String QUERY =
      """
      SELECT coalesce(count(*) || ':' || sum(hashtextextended(oid || name, 0)), '')
      FROM (SELECT oid, oid::%s::text AS name FROM %s) objects WHERE name !~ '^pg_(temp|toast)'
      """;

  private record Digest(String text, long validUntilNanos) {}

  private final PostgresSession session;
  private final Map<AliasType, Digest> digests = new HashMap<>();

  ObjectNameDigests(PostgresSession session) {
    this.session = session;
  }

  /** Empty for a type that prints no names. */
  String digest(long type) {
    AliasType kind = ALIAS_TYPES.get(type);
    if (kind == null) {
      return "";
    }
    long now = System.nanoTime();
    Digest last = digests.get(kind);
    if (last != null && now - last.validUntilNanos < 0) {
      return last.text;
    }
    String text = session.queryValue(QUERY.formatted(kind.type, kind.catalog));
    boolean changed = last != null && !last.text.equals(text);
    digests.put(kind, new Digest(text, changed ? now + PAUSE_AFTER_CHANGE.toNanos() : now));
    return text;
  }
}
