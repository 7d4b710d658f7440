package dev.firn.postgres.internal.catalog;

import static dev.firn.postgres.internal.connection.PostgresSql.identifier;
import static dev.firn.postgres.internal.connection.PostgresSql.literal;
import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.catalog.FirnException;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.source.table.CaptureObstacle;
import dev.firn.source.table.TableName;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * The pipeline's publication. If Firn manages it, changes are made under a lock timeout. One that
 * somebody else has made is only read. Tables are never altered.
 */
public final class Publication {
  /** Whether publication p carries every kind of change to its member c, under that name. */
  private static final String PUBLISHES_ALL_CHANGES =
      "p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate AND (p.pubviaroot OR c.relkind"
          + " <> 'p')";

  /** From version 19 on, a row there may also be an exception to FOR ALL TABLES. */
  private static final String ENTRY =
      """
      (SELECT r.oid FROM pg_publication_rel r WHERE r.prpubid = p.oid AND r.prrelid = c.oid
        AND coalesce(to_jsonb(r) ->> 'prexcept', 'false') = '%s')
      """;

  private static final String LISTED = ENTRY.formatted(false);
  private static final String EXCEPTED = ENTRY.formatted(true);
  private static final String BY_ALL_TABLES =
      "CASE WHEN p.puballtables AND " + EXCEPTED + " IS NULL THEN p.oid END";

  static final String BY_SCHEMA =
      "(SELECT s.oid FROM pg_publication_namespace s WHERE s.pnpubid = p.oid AND s.pnnspid ="
          + " c.relnamespace)";

  /** The row that ties a table to its schema is written only when the table moves. */
  private static final String LAST_SCHEMA_MOVE =
      """
      (SELECT min(d.xmin::text) FROM pg_depend d WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid
        AND d.objsubid = 0 AND d.refclassid = 'pg_namespace'::regclass)
      """;

  /** Row filters and column lists came with the same version. */
  private static final int FIRST_VERSION_WITH_SCHEMAS = 15;

  private static final String BEGIN = "BEGIN READ WRITE; SET LOCAL lock_timeout = '5s'";
  private static final String OPTIONS =
      "(publish = 'insert, update, delete, truncate', publish_via_partition_root = true)";

  private record Member(long oid, TableName name) {}

  private final PostgresSession session;
  private final String name;
  private final boolean managed;

  public Publication(PostgresSession session, String managedName, Optional<String> given) {
    this.session = session;
    this.name = given.orElse(managedName);
    this.managed = given.isEmpty();
  }

  /** The statement by which the tables' owner makes a publication for Firn. */
  public static String createStatement(String name, List<PostgresTable> tables) {
    return "CREATE PUBLICATION %s FOR TABLE %s WITH (publish_via_partition_root = true);"
        .formatted(
            identifier(name),
            tables.stream()
                .map(table -> "ONLY " + identifier(table.name()))
                .collect(joining(", ")));
  }

  public String name() {
    return name;
  }

  public boolean isManaged() {
    return managed;
  }

  public boolean exists() {
    return existsWhere("true");
  }

  /**
   * Returns the problem and its fix, if {@code source.publication} names a publication that does
   * not exist.
   */
  public Optional<String> missingProblem(List<PostgresTable> tables) {
    if (managed || exists()) {
      return Optional.empty();
    }
    List<PostgresTable> capturable =
        tables.stream().filter(table -> table.whyNotCaptured().isEmpty()).toList();
    return Optional.of(
        "The database has no publication %s, which source.publication names. Have the tables' owner run: %s"
            .formatted(name, createStatement(name, capturable)));
  }

  /**
   * SQL for a number that is null unless all changes of the table c are published, and that changes
   * whenever some may not have been. In somebody else's publication an option may have been
   * switched off and on again, which only the {@code xmin} of the publication's row shows.
   */
  String membershipSql() {
    String entry =
        managed ? LISTED : "%s::int8 + (p.xmin::text::int8 << 31)".formatted(anyEntrySql());
    return "(SELECT %s FROM pg_publication p WHERE p.pubname = %s AND %s)"
        .formatted(entry, literal(name), PUBLISHES_ALL_CHANGES);
  }

  /**
   * SQL for an object that tells how the table c is published: the parts of a {@link
   * PublicationFingerprint}, and whether somebody else's publication leaves it out, or excepts it.
   */
  String detailsSql() {
    String fields =
        managed
            ? "'version', p.xmin::text"
            : """
            'version', CASE WHEN %1$s IS NOT NULL THEN %2$s END,
            'toast', CASE WHEN p.puballtables OR %1$s IS NOT NULL THEN c.reltoastrelid END,
            'absent', %3$s IS NULL OR (c.relkind = 'p' AND NOT p.pubviaroot), 'excepted', %4$s IS NOT NULL
            """
                .formatted(bySchemaSql(), LAST_SCHEMA_MOVE, anyEntrySql(), EXCEPTED);
    return "(SELECT json_build_object(%s) FROM pg_publication p WHERE p.pubname = %s)"
        .formatted(fields, literal(name));
  }

  /** The row filters and column lists, by the oids of their tables. */
  Map<Long, PublicationFilter> filters() {
    return session.majorVersion() >= FIRST_VERSION_WITH_SCHEMAS
        ? PublicationFilter.read(session, name)
        : Map.of();
  }

  /**
   * Why the log lacks the changes of a table with no membership, if Firn cannot add the table
   * itself.
   *
   * @param details what {@link #detailsSql} gave for the table
   */
  Optional<CaptureObstacle> whyUnpublished(TableName table, JsonNode details) {
    if (managed || !details.isObject()) {
      return Optional.empty();
    }
    String fix;
    if (details.path("excepted").asBoolean()) {
      fix = "take it out of the publication's EXCEPT list";
    } else if (details.path("absent").asBoolean()) {
      fix =
          "publish it, with publish_via_partition_root if it has partitions: "
              + addTableStatement(table);
    } else {
      fix =
          "see that each of its tables has a replica identity, and run: ALTER PUBLICATION %s SET (publish = 'insert, update, delete, truncate')"
              .formatted(identifier(name));
    }
    return Optional.of(
        new CaptureObstacle(
            "the publication %s does not carry all its changes".formatted(name), fix));
  }

  /** The statement that adds all of a table. */
  String addTableStatement(TableName table) {
    return "ALTER PUBLICATION %s ADD TABLE ONLY %s".formatted(identifier(name), identifier(table));
  }

  /** Makes the publication have exactly these tables, and returns whether that changed anything. */
  public boolean setTables(List<PostgresTable> tables) {
    if (!managed) {
      Optional<String> problem = missingProblem(tables);
      if (problem.isPresent()) {
        throw new FirnException.BadSettings(problem.get());
      }
      return false;
    }
    String quoted = identifier(name);
    Set<Long> staying =
        tables.stream()
            .filter(table -> table.currentFingerprint().publicationMembership() != 0)
            .map(PostgresTable::oid)
            .collect(Collectors.toSet());
    List<String> leaving =
        members().stream()
            .filter(member -> !staying.contains(member.oid))
            .map(member -> "ONLY " + identifier(member.name))
            .toList();
    List<String> joining =
        tables.stream()
            .filter(table -> !staying.contains(table.oid()))
            .map(table -> "ONLY " + identifier(table.name()))
            .toList();
    // Each change is its own transaction: a table that lost its replica identity must leave even if
    // another cannot join.
    if (!exists()) {
      executeDdl("CREATE PUBLICATION " + quoted + " WITH " + OPTIONS);
    }
    if (!leaving.isEmpty()) {
      executeDdl("ALTER PUBLICATION " + quoted + " DROP TABLE " + String.join(", ", leaving));
    }
    if (!joining.isEmpty()) {
      // A table that cannot be read whole is refused here, before a slot holds the log for it.
      joining.forEach(table -> session.execute("SELECT FROM " + table + " LIMIT 0"));
      // Setting the options makes the engine compare every table with the source, so it is done
      // only if they are wrong.
      executeDdl(
          (hasOptions() ? "" : "ALTER PUBLICATION %s SET %s; ".formatted(quoted, OPTIONS))
              + "ALTER PUBLICATION %s ADD TABLE %s".formatted(quoted, String.join(", ", joining)));
    }
    return !leaving.isEmpty() || !joining.isEmpty();
  }

  public void drop() {
    if (managed) {
      executeDdl("DROP PUBLICATION IF EXISTS " + identifier(name));
    }
  }

  private String anyEntrySql() {
    return "coalesce(%s, %s, %s)".formatted(BY_ALL_TABLES, bySchemaSql(), LISTED);
  }

  private String bySchemaSql() {
    return session.majorVersion() >= FIRST_VERSION_WITH_SCHEMAS ? BY_SCHEMA : "NULL::oid";
  }

  private boolean hasOptions() {
    return existsWhere("pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot");
  }

  private boolean existsWhere(String condition) {
    return session.hasRows(
        "SELECT FROM pg_publication WHERE pubname = %s AND %s".formatted(literal(name), condition));
  }

  private List<Member> members() {
    return session.query(
        """
        SELECT c.oid, n.nspname, c.relname FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid
          JOIN pg_class c ON c.oid = r.prrelid JOIN pg_namespace n ON n.oid = c.relnamespace WHERE p.pubname = %s
        """
            .formatted(literal(name)),
        row -> new Member(row.getLong(1), new TableName(row.getString(2), row.getString(3))));
  }

  private void executeDdl(String sql) {
    if (session.isStandby()) {
      throw new FirnException.BadSettings(
          "The source is a standby, where Firn cannot change its publication. Run this on the"
              + " primary: "
              + sql
              + ";");
    }
    session.inTransaction(
        BEGIN,
        () -> {
          session.execute(sql);
          return true;
        });
  }
}
