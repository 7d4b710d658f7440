package dev.firn.postgres.internal.catalog;

import com.fasterxml.jackson.databind.node.TextNode;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.PostgresSql;
import dev.firn.postgres.internal.connection.ServerEncoding;
import dev.firn.source.table.TableName;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;

/**
 * Finds the tables of which a query shows rows that are stored elsewhere: in child tables that no
 * rule matches, in foreign tables, in TimescaleDB's chunks or in Citus's shards. Such a table would
 * be empty or incomplete in the lake.
 */
final class ExternalRowsDetector {
  /** The rows of another session's temporary child table do not show in its parent. */
  private static final String CHILDREN =
      """
      SELECT i.inhparent, %s, %s, c.relkind = 'f' FROM pg_inherits i
        JOIN pg_class c ON c.oid = i.inhrelid JOIN pg_namespace n ON n.oid = c.relnamespace
      WHERE i.inhparent = ANY (%s) AND NOT c.relispartition AND c.relpersistence <> 't'
      ORDER BY n.nspname, c.relname
      """;

  private static final String READABLE_CATALOGS =
      """
      SELECT c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
      WHERE c.relname IN ('hypertables', 'chunks', 'pg_dist_partition')
        AND CASE c.relname WHEN 'pg_dist_partition' THEN pg_table_is_visible(c.oid)
          ELSE n.nspname = 'timescaledb_information' END
        AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
      """;

  private static final String BY_NAME =
      "SELECT c.oid FROM (%s) t(s, r) JOIN pg_namespace n ON n.nspname = t.s"
          + " JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = t.r";

  private static final String LEAVE_OUT =
      ". Change the rules under tables so that none matches it, a catch-all included";

  /**
   * An extension's catalog view, a query of it for the oids of such tables, and the reason to show
   * to the user.
   */
  private record Extension(String catalog, String tables, String cause) {}

  private static final List<Extension> EXTENSIONS =
      List.of(
          new Extension(
              "hypertables",
              BY_NAME.formatted(
                  "SELECT hypertable_schema, hypertable_name FROM"
                      + " timescaledb_information.hypertables"),
              "it is a hypertable, whose rows TimescaleDB keeps and logs in chunks"),
          new Extension(
              "chunks",
              BY_NAME.formatted(
                  "SELECT chunk_schema, chunk_name FROM timescaledb_information.chunks WHERE"
                      + " is_compressed"),
              "TimescaleDB has compressed this chunk, and keeps its rows in another table"),
          new Extension(
              "pg_dist_partition",
              "SELECT logicalrelid::oid FROM pg_dist_partition",
              "Citus keeps its rows in shards, whose changes the log does not have under its"
                  + " name"));

  private final Map<Long, String> reasons = new HashMap<>();

  /**
   * @param wanted whether the pipeline has a table of that name
   */
  ExternalRowsDetector(
      PostgresSession session,
      ServerEncoding encoding,
      Collection<Long> tables,
      Predicate<TableName> wanted) {
    List<String> catalogs = session.query(READABLE_CATALOGS, row -> row.getString(1));
    for (Extension extension : EXTENSIONS) {
      if (catalogs.contains(extension.catalog)) {
        for (long oid : session.query(extension.tables, row -> row.getLong(1))) {
          reasons.put(oid, extension.cause + LEAVE_OUT);
        }
      }
    }
    session.query(
        CHILDREN.formatted(
            encoding.select("n.nspname"),
            encoding.select("c.relname"),
            PostgresSql.oidArray(tables)),
        row -> {
          TableName child =
              new TableName(
                  encoding.read(row.getBytes(2)).text(), encoding.read(row.getBytes(3)).text());
          if (row.getBoolean(4)) {
            reasons.putIfAbsent(
                row.getLong(1),
                "its child %s is a foreign table, whose rows are on another server%s"
                    .formatted(child, LEAVE_OUT));
          } else if (!wanted.test(child)) {
            reasons.putIfAbsent(row.getLong(1), unmatchedChildProblem(child));
          }
          return true;
        });
  }

  /** Why a table cannot be read, with the fix. */
  Optional<String> problemOf(long oid) {
    return Optional.ofNullable(reasons.get(oid));
  }

  private static String unmatchedChildProblem(TableName child) {
    return "no rule matches its child %s, whose rows a query of it shows too. Each child by inheritance is a table of its own in the lake. Add a rule for all of them under tables, such as - match: %s"
        .formatted(child, TextNode.valueOf(child.toString()));
  }
}
