package dev.firn.postgres.internal.catalog;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.PostgresSql;
import dev.firn.postgres.internal.connection.ServerEncoding;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.TableName;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/**
 * What a publication's row filter and column list let through of a table.
 *
 * @param entryOid the oid of the table's row in the publication, which changes with the filter or
 *     the list
 * @param rowFilter a condition, or empty for every row
 * @param withheldColumns the names of the columns that the list leaves out, by number
 * @param columns the names of all the table's columns
 */
public record PublicationFilter(
    TableName table,
    long entryOid,
    String rowFilter,
    Map<Integer, String> withheldColumns,
    List<String> columns) {
  static final PublicationFilter NONE =
      new PublicationFilter(new TableName("", ""), 0, "", Map.of(), List.of());

  /**
   * The server ignores the filter of a table whose whole schema is published. Reading a filter's
   * text takes a lock, so until {@link ExpressionReader} has it, one that matches no row stands in.
   */
  private static final String QUERY =
      """
      SELECT c.oid, r.oid, CASE WHEN r.prqual IS NULL THEN '' ELSE 'false' END, %s
      FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid
        JOIN pg_class c ON c.oid = r.prrelid JOIN pg_namespace n ON n.oid = c.relnamespace
      WHERE p.pubname = %s AND (r.prqual IS NOT NULL OR r.prattrs IS NOT NULL) AND %s IS NULL
      """;

  private static final String NAMES_SQL =
      """
      json_build_object('schema', n.nspname, 'table', c.relname,
        'withheld', (SELECT json_object_agg(a.attnum, a.attname) FROM pg_attribute a
          WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped AND a.attnum <> ALL (r.prattrs::int2[])),
        'columns', ARRAY(SELECT a.attname FROM pg_attribute a
          WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped))
      """;

  /** The tables that a publication limits, by their oids. Needs version 15. */
  static Map<Long, PublicationFilter> read(
      PostgresSession session, ServerEncoding encoding, String publication) {
    String sql =
        QUERY.formatted(
            encoding.select(NAMES_SQL), PostgresSql.literal(publication), Publication.BY_SCHEMA);
    return new TreeMap<>(
        session.queryMap(sql, row -> row.getLong(1), row -> fromRow(row, encoding)));
  }

  private static PublicationFilter fromRow(ResultSet row, ServerEncoding encoding)
      throws SQLException {
    JsonNode names = JsonTrees.parse(encoding.read(row.getBytes(4)).text());
    Map<Integer, String> withheld = new HashMap<>();
    names
        .path("withheld")
        .forEachEntry((number, name) -> withheld.put(Integer.valueOf(number), name.asText()));
    return new PublicationFilter(
        new TableName(names.path("schema").asText(), names.path("table").asText()),
        row.getLong(2),
        row.getString(3),
        withheld,
        JsonTrees.list(names.path("columns"), name -> name.asText()));
  }

  PublicationFilter withRowFilter(String condition) {
    return new PublicationFilter(table, entryOid, condition, withheldColumns, columns);
  }

  boolean isLimited() {
    return entryOid != 0;
  }

  /**
   * Whether a table with these columns may hold what this filter leaves out, as does a partition, a
   * parent, a child by inheritance, or a table that is to take this one's place.
   */
  boolean mayBeBypassedBy(Set<String> otherColumns) {
    return (!rowFilter.isEmpty() && otherColumns.containsAll(columns))
        || withheldColumns.values().stream().anyMatch(otherColumns::contains);
  }
}
