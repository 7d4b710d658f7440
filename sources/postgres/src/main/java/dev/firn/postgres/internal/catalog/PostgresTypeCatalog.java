package dev.firn.postgres.internal.catalog;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.PostgresSql;
import dev.firn.postgres.types.PostgresType;
import dev.firn.source.support.JsonTrees;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.LongFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Reads the types of some columns from {@code pg_type}, with all the types that they are built
 * from.
 */
final class PostgresTypeCatalog {
  private static final String QUERY =
      """
      SELECT t.oid, t.typbasetype, t.typtypmod, t.typdelim,
        CASE WHEN t.typinput = 'array_in'::regproc THEN t.typelem ELSE 0 END,
        concat_ws(' ',
          (SELECT string_agg(e.oid || ':' || e.xmin, ',' ORDER BY e.oid) FROM pg_enum e WHERE e.enumtypid = t.oid),
          (SELECT string_agg(a.attnum || ':' || a.atttypid, ',' ORDER BY a.attnum) FROM pg_attribute a
            WHERE a.attrelid = t.typrelid AND a.attnum > 0)),
        array_to_json(ARRAY(
          SELECT a.atttypid FROM pg_attribute a WHERE a.attrelid = t.typrelid AND a.attnum > 0 AND NOT a.attisdropped
          UNION SELECT r.rngsubtype FROM pg_range r WHERE t.oid IN (r.rngtypid, r.rngmultitypid) ORDER BY 1))
      FROM pg_type t WHERE t.oid = ANY (%s)
      """;

  /**
   * A row of pg_type. The base type is 0 unless it is a domain, and the element type is 0 unless it
   * is an array.
   */
  private record TypeRow(
      long oid,
      long base,
      int modifier,
      char delimiter,
      long element,
      String definition,
      List<Long> parts) {
    Stream<Long> componentTypes() {
      return Stream.concat(Stream.of(base, element), parts.stream()).filter(part -> part != 0);
    }
  }

  private final Map<Long, TypeRow> entries = new HashMap<>();

  PostgresTypeCatalog(PostgresSession session, Set<Long> used) {
    Set<Long> missing = used;
    while (!missing.isEmpty()) {
      List<TypeRow> found =
          session.query(
              QUERY.formatted(PostgresSql.oidArray(missing)),
              row ->
                  new TypeRow(
                      row.getLong(1),
                      row.getLong(2),
                      row.getInt(3),
                      row.getString(4).charAt(0),
                      row.getLong(5),
                      row.getString(6),
                      JsonTrees.list(JsonTrees.parse(row.getString(7)), JsonNode::asLong)));
      found.forEach(entry -> entries.put(entry.oid, entry));
      missing =
          found.stream()
              .flatMap(TypeRow::componentTypes)
              .filter(oid -> !entries.containsKey(oid))
              .collect(Collectors.toSet());
    }
  }

  PostgresType resolve(long oid, int modifier) {
    TypeRow entry = entry(oid);
    if (entry.base != 0) {
      return resolve(entry.base, entry.modifier >= 0 ? entry.modifier : modifier);
    }
    if (entry.element == 0) {
      return new PostgresType(PostgresType.Kind.of(oid), modifier, (char) 0);
    }
    PostgresType element = resolve(entry.element, modifier);
    // An array of a domain over an array is a list of the inner arrays' texts.
    return new PostgresType(
        element.isArray() ? PostgresType.Kind.OTHER : element.kind(),
        element.modifier(),
        entry(entry.element).delimiter);
  }

  /**
   * The enum labels and composite attributes that a type's text depends on; mostly nothing.
   *
   * @param names a digest of the names that a type prints
   */
  String definition(long oid, LongFunction<String> names) {
    TypeRow entry = entry(oid);
    return entry.definition
        + names.apply(oid)
        + entry.componentTypes().map(part -> definition(part, names)).collect(joining());
  }

  private TypeRow entry(long oid) {
    return requireNonNull(entries.get(oid));
  }
}
