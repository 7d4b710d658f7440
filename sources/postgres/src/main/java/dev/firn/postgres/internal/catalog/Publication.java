package dev.firn.postgres.internal.catalog;

import static dev.firn.postgres.internal.connection.PostgresSql.identifier;
import static dev.firn.postgres.internal.connection.PostgresSql.literal;
import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.catalog.FirnException;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.ServerEncoding;
import dev.firn.postgres.internal.connection.StatementErrors;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.table.CaptureObstacle;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The pipeline's publication. If Firn manages it, changes are made under a lock timeout, and a
 * table that cannot join or leave keeps no other from it. One that somebody else has made is only
 * read. Tables are never altered.
 */
public final class Publication {
  private static final Logger LOG = LoggerFactory.getLogger(Publication.class);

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

  private static final Duration LOCK_TIMEOUT = Duration.ofSeconds(5);
  private static final Duration SHORT_LOCK_TIMEOUT = Duration.ofMillis(50);

  /** Autovacuum gives way to a waiter after {@code deadlock_timeout}, one second by default. */
  private static final Duration VACUUM_LOCK_TIMEOUT = Duration.ofMillis(1300);

  private static final Duration LONG_WAIT_INTERVAL = Duration.ofMinutes(1);

  private static final String OPTIONS =
      "(publish = 'insert, update, delete, truncate', publish_via_partition_root = true)";

  private record Member(long oid, TableName name) {}

  private final PostgresSession session;
  private final ServerEncoding encoding;
  private final String name;
  private final boolean managed;

  /** When a table's lock last outlasted a longer wait. It gets only short ones for a while. */
  private final Map<Long, Long> longLockedAt = new HashMap<>();

  /** The members that have to leave, and could not yet. */
  private final Set<Long> leftovers = new HashSet<>();

  /** Whether a call has changed the publication, and thrown in place of saying so. */
  private boolean unreported;

  public Publication(
      PostgresSession session,
      ServerEncoding encoding,
      String managedName,
      Optional<String> given) {
    this.encoding = encoding;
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
        ? PublicationFilter.read(session, encoding, name)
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

  /**
   * Makes the publication have exactly these tables, and returns whether that changed anything. A
   * table that is unavailable stays if it is a member, and does not join.
   *
   * @throws TableUnavailableException for the tables that could not join, after the others have
   */
  public boolean setTables(List<PostgresTable> tables) {
    if (!managed) {
      Optional<String> problem = missingProblem(tables);
      if (problem.isPresent()) {
        throw new FirnException.BadSettings(problem.get());
      }
      return false;
    }
    Set<Long> staying =
        tables.stream()
            .filter(table -> table.currentFingerprint().publicationMembership() != 0)
            .map(PostgresTable::oid)
            .collect(Collectors.toSet());
    List<Member> members = members();
    List<Member> leaving = members.stream().filter(one -> !staying.contains(one.oid)).toList();
    List<Member> joining =
        tables.stream()
            .filter(table -> !staying.contains(table.oid()) && table.whyUnavailable().isEmpty())
            .map(table -> new Member(table.oid(), table.name()))
            .toList();
    if (!exists()) {
      executeDdl("CREATE PUBLICATION " + identifier(name) + " WITH " + OPTIONS, LOCK_TIMEOUT);
    }
    if (members.isEmpty() && !joining.isEmpty() && session.isStandby()) {
      throw standbyError(alterStatement("ADD", joining));
    }
    Map<Member, String> stuck = alter("DROP", leaving);
    leftovers.clear();
    stuck.keySet().stream()
        .filter(table -> !joining.contains(table))
        .forEach(table -> leftovers.add(table.oid));
    stuck.forEach(
        (table, why) -> LOG.warn("{} has to leave the publication {}. {}", table.name, name, why));
    // Setting the options makes the engine compare every table with the source, so it is done
    // only if they are wrong.
    if (!joining.isEmpty() && !hasOptions()) {
      executeDdl("ALTER PUBLICATION %s SET %s".formatted(identifier(name), OPTIONS), LOCK_TIMEOUT);
    }
    Map<Member, String> refused =
        alter("ADD", joining.stream().filter(table -> !stuck.containsKey(table)).toList());
    unreported |= leaving.size() > stuck.size() || joining.size() > refused.size();
    List<TableUnavailableException> failures = new ArrayList<>();
    refused.forEach((table, why) -> failures.add(new TableUnavailableException(table.name, why)));
    if (!failures.isEmpty()) {
      failures.stream().skip(1).forEach(failures.get(0)::addSuppressed);
      throw failures.get(0);
    }
    boolean changed = unreported;
    unreported = false;
    return changed;
  }

  /**
   * Tries again to take out the tables that {@link #setTables} could not. While one without a
   * replica identity is a member, the application's updates to it fail.
   */
  public void dropLeftovers() {
    if (!leftovers.isEmpty()) {
      List<Member> leaving = members().stream().filter(one -> leftovers.contains(one.oid)).toList();
      leftovers.retainAll(alter("DROP", leaving).keySet().stream().map(Member::oid).toList());
    }
  }

  public void drop() {
    if (managed) {
      executeDdl("DROP PUBLICATION IF EXISTS " + identifier(name), LOCK_TIMEOUT);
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
        SELECT c.oid, %s, %s FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid
          JOIN pg_class c ON c.oid = r.prrelid JOIN pg_namespace n ON n.oid = c.relnamespace WHERE p.pubname = %s
        """
            .formatted(encoding.select("n.nspname"), encoding.select("c.relname"), literal(name)),
        row ->
            new Member(
                row.getLong(1),
                new TableName(
                    encoding.read(row.getBytes(2)).text(), encoding.read(row.getBytes(3)).text())));
  }

  /** Adds or drops tables, together if that works. Returns those for which it failed, and why. */
  private Map<Member, String> alter(String action, List<Member> tables) {
    Map<Member, String> failed = new LinkedHashMap<>();
    if (tables.size() > 1 && tryAlter(action, tables, SHORT_LOCK_TIMEOUT).isEmpty()) {
      return failed;
    }
    // The other tables' changes wait meanwhile, so only the first locks get a longer wait.
    long patientUntil = System.nanoTime() + VACUUM_LOCK_TIMEOUT.toNanos();
    longLockedAt.values().removeIf(at -> System.nanoTime() - at > LONG_WAIT_INTERVAL.toNanos());
    for (Member table : tables) {
      boolean patient =
          !longLockedAt.containsKey(table.oid) && System.nanoTime() - patientUntil < 0;
      Optional<String> why =
          tryAlter(action, List.of(table), patient ? VACUUM_LOCK_TIMEOUT : SHORT_LOCK_TIMEOUT);
      why.ifPresent(reason -> failed.put(table, reason));
      if (why.isEmpty()) {
        longLockedAt.remove(table.oid);
      } else if (patient) {
        longLockedAt.put(table.oid, System.nanoTime());
      }
    }
    return failed;
  }

  private Optional<String> tryAlter(String action, List<Member> tables, Duration wait) {
    String sql = alterStatement(action, tables);
    if (session.isStandby()) {
      return Optional.of(String.valueOf(standbyError(sql).getMessage()));
    }
    try {
      executeDdl(sql, wait);
      return Optional.empty();
    } catch (FirnException e) {
      if (StatementErrors.stateOf(e).isEmpty()) {
        throw e;
      }
      return Optional.of(
          StatementErrors.isLockTimeout(e)
              ? TableLocks.reason(tables.get(0).oid)
              : "PostgreSQL refused to change the publication: %s. Have a superuser run: %s;"
                  .formatted(StatementErrors.describe(e), sql));
    }
  }

  private String alterStatement(String action, List<Member> tables) {
    return "ALTER PUBLICATION %s %s TABLE %s"
        .formatted(
            identifier(name),
            action,
            tables.stream().map(table -> "ONLY " + identifier(table.name)).collect(joining(", ")));
  }

  private void executeDdl(String sql, Duration wait) {
    if (session.isStandby()) {
      throw standbyError(sql);
    }
    session.inTransaction(
        "BEGIN READ WRITE; " + TableLocks.timeoutSql(wait),
        () -> {
          session.execute(sql);
          return true;
        });
  }

  private static FirnException standbyError(String sql) {
    return new FirnException.BadSettings(
        "The source is a standby, where Firn cannot change its publication. Run this on the primary: %s;"
            .formatted(sql));
  }
}
