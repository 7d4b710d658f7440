package dev.firn.engine.internal.postgres;

import static java.util.stream.Collectors.joining;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.settings.PipelineRules;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.Finding;
import dev.firn.engine.internal.source.Hosts;
import dev.firn.engine.internal.source.SourceColumn;
import dev.firn.engine.internal.source.TableName;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** What {@code firn check} tests of PostgreSQL. Every query only reads. */
final class PgCheck {
  /** One to stream, and one for the snapshot of a copy or a comparison. */
  private static final int SLOTS = 2;

  /** What the role may do with a table. */
  private record Access(
      PgTable table,
      boolean usesSchema,
      boolean reads,
      boolean owns,
      String owner,
      boolean filtered) {}

  private final PostgresSettings settings;
  private final PipelineRules pipeline;
  private final Session session;
  private final Publication publication;
  private final String user;
  private final List<Finding> findings = new ArrayList<>();

  PgCheck(
      PostgresSettings settings, PipelineRules pipeline, Session session, Publication publication) {
    this.settings = settings;
    this.pipeline = pipeline;
    this.session = session;
    this.publication = publication;
    this.user = Sql.name(session.value("SELECT current_user"));
  }

  List<Finding> run(String slot, List<PgTable> tables) {
    server();
    slots(slot);
    List<Access> access = tables.stream().map(this::access).toList();
    report(
        Finding.Level.FAILURE,
        "grants",
        access.stream().flatMap(this::grants),
        "%s can read the tables.".formatted(user));
    report(
        Finding.Level.FAILURE,
        "row security",
        access.stream().flatMap(this::rowSecurity),
        "No policy hides a row.");
    report(
        Finding.Level.FAILURE,
        "publication",
        publishing(access),
        publication.isOwn() ? "Firn can publish the tables." : publication.name() + " exists.");
    for (PgTable table : tables) {
      table
          .scope()
          .refusal()
          .ifPresent(
              why ->
                  findings.add(
                      Finding.failure(
                          "rows", "%s would be parked, because %s.".formatted(table.name(), why))));
    }
    report(
        Finding.Level.WARNING,
        "identity",
        tables.stream()
            .filter(table -> table.scope().refusal().isEmpty())
            .flatMap(
                table ->
                    table.whyNotFollowed().stream()
                        .map(
                            why ->
                                "%s would be copied whole at each sync, because %s."
                                    .formatted(table.name(), why))),
        "The log can follow every table.");

    return findings;
  }

  private void server() {
    boolean encrypted =
        session
            .value("SELECT EXISTS (SELECT FROM pg_stat_ssl WHERE pid = pg_backend_pid() AND ssl)")
            .equals("t");
    String server =
        "PostgreSQL %s at %s, %s TLS."
            .formatted(
                session.value("SHOW server_version"), settings, encrypted ? "with" : "without");
    findings.add(
        encrypted || Hosts.isLoopback(settings.host())
            ? Finding.ok("server", server)
            : Finding.warning(
                "server", server + " To insist on it, end source.url with ?sslmode=verify-full"));
    report(
        Finding.Level.FAILURE, "wal_level", walLevel(settings, session).stream(), "It is logical.");
    try {
      Session.openForReplication(settings).quit();
      findings.add(Finding.ok("replication", user + " may read the log."));
    } catch (FirnException e) {
      findings.add(Finding.failure("replication", String.valueOf(e.getMessage())));
    }
  }

  /** Why the server's log is of no use, if it is not. */
  static Optional<String> walLevel(PostgresSettings settings, Session session) {
    return Optional.of(session.value("SHOW wal_level"))
        .filter(level -> !level.equals("logical"))
        .map(
            level ->
                "PostgreSQL at %s has wal_level = %s, and Firn needs logical. Run ALTER SYSTEM SET wal_level = logical and restart the server; on a managed service, turn on logical replication in its parameters."
                    .formatted(settings, level));
  }

  private void slots(String slot) {
    String others =
        "SELECT count(*) FROM pg_replication_slots WHERE slot_name <> %1$s AND NOT (temporary AND starts_with(slot_name, %1$s || '_'))"
            .formatted(Sql.literal(slot));
    Stream<String> lacking =
        Stream.of(
                Map.entry("max_replication_slots", others),
                Map.entry("max_wal_senders", others + " AND active"))
            .flatMap(
                limit -> {
                  int allowed = Integer.parseInt(session.value("SHOW " + limit.getKey()));
                  int needed = Integer.parseInt(session.value(limit.getValue())) + SLOTS;
                  return allowed >= needed
                      ? Stream.empty()
                      : Stream.of(
                          "%s is %d, others use %d, and Firn needs %d. Drop an unused slot, or run ALTER SYSTEM SET %1$s = %d and restart the server."
                              .formatted(limit.getKey(), allowed, needed - SLOTS, SLOTS, needed));
                });
    boolean unlimited = session.value("SHOW max_slot_wal_keep_size").equals("-1");
    report(
        Finding.Level.FAILURE,
        "slots",
        lacking,
        "There is room for Firn's."
            + (unlimited
                ? " While Firn does not run, its slot keeps the log without limit;"
                    + " max_slot_wal_keep_size sets one."
                : ""));
  }

  private Access access(PgTable table) {
    TableRule rule = pipeline.ruleFor(table.name()).orElseThrow();
    List<String> read =
        table.columns().stream()
            .map(SourceColumn::name)
            .filter(name -> !rule.column(name).exclude())
            .toList();
    // A table without a key is split by ctid, which no grant on columns covers.
    return session
        .query(
            """
            SELECT has_schema_privilege(relnamespace, 'USAGE'),
              has_table_privilege(oid, 'SELECT')
                OR %s AND true = ALL (SELECT has_column_privilege(c.oid, name, 'SELECT') FROM unnest(%s) name),
              pg_has_role(relowner, 'USAGE'), pg_get_userbyid(relowner), row_security_active(oid)
            FROM pg_class c WHERE oid = %d
            """
                .formatted(!table.key().isEmpty(), Sql.textArray(read), table.oid()),
            row ->
                new Access(
                    table,
                    row.getBoolean(1),
                    row.getBoolean(2),
                    row.getBoolean(3),
                    row.getString(4),
                    row.getBoolean(5)))
        .stream()
        .findAny()
        .orElseThrow(
            () ->
                new FirnException.OutsideFailure(
                    table.name() + " was dropped during the check. Try again."));
  }

  private Stream<String> grants(Access access) {
    TableName name = access.table.name();
    return Stream.concat(
        access.usesSchema
            ? Stream.empty()
            : Stream.of(
                "The schema %s is closed to the role. Run: GRANT USAGE ON SCHEMA %s TO %s;"
                    .formatted(name.schema(), Sql.name(name.schema()), user)),
        access.reads
            ? Stream.empty()
            : Stream.of(
                "%s cannot be read. Run: GRANT SELECT ON %s TO %s;"
                    .formatted(name, Sql.name(name), user)));
  }

  private Stream<String> rowSecurity(Access access) {
    return access.filtered
        ? Stream.of(
            "A policy hides rows of %s. Run: ALTER ROLE %s BYPASSRLS;"
                .formatted(access.table.name(), user))
        : Stream.empty();
  }

  private Stream<String> publishing(List<Access> access) {
    List<PgTable> followed =
        access.stream()
            .map(Access::table)
            .filter(table -> table.whyNotFollowed().isEmpty())
            .toList();
    if (!publication.isOwn()) {
      return publication.missing(access.stream().map(Access::table).toList()).stream();
    }
    List<Access> joining =
        access.stream()
            .filter(one -> followed.contains(one.table) && one.table.print().membership() == 0)
            .toList();
    if (session.isStandby() && !joining.isEmpty()) {
      return Stream.of(
          "The source is a standby, where Firn cannot publish tables. Run this on the primary, and"
              + " set source.publication to firn: "
              + Publication.creation("firn", followed));
    }
    Stream<String> create =
        publication.exists()
                || session
                    .value("SELECT has_database_privilege(current_database(), 'CREATE')")
                    .equals("t")
            ? Stream.empty()
            : Stream.of(
                "GRANT CREATE ON DATABASE %s TO %s;"
                    .formatted(Sql.name(settings.database()), user));
    String grants =
        Stream.concat(
                create,
                joining.stream()
                    .filter(one -> !one.owns)
                    .map(one -> "GRANT %s TO %s;".formatted(Sql.name(one.owner), user)))
            .distinct()
            .collect(joining(" "));
    return grants.isEmpty()
        ? Stream.empty()
        : Stream.of(
            "%s cannot publish the tables. Either run: %s Or set source.publication to firn, and have the tables' owner run: %s"
                .formatted(user, grants, Publication.creation("firn", followed)));
  }

  private void report(
      Finding.Level level, String subject, Stream<String> problems, String otherwise) {
    List<Finding> found =
        problems.distinct().map(text -> new Finding(level, subject, text)).toList();
    findings.addAll(found.isEmpty() ? List.of(Finding.ok(subject, otherwise)) : found);
  }
}
