package dev.firn.postgres;

import static java.util.stream.Collectors.joining;

import dev.firn.catalog.FirnException;
import dev.firn.postgres.internal.catalog.PostgresTable;
import dev.firn.postgres.internal.catalog.Publication;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.PostgresSettings;
import dev.firn.postgres.internal.connection.PostgresSql;
import dev.firn.source.CheckFinding;
import dev.firn.source.PipelineRules;
import dev.firn.source.config.TableRule;
import dev.firn.source.support.Hosts;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** What {@code firn check} tests of PostgreSQL. Every query only reads. */
final class PostgresRequirements {
  /** One slot to stream from, and one for the snapshot of a copy or a comparison. */
  private static final int REQUIRED_SLOTS = 2;

  /** What the role may do with a table. */
  private record TableAccess(
      PostgresTable table,
      boolean hasSchemaUsage,
      boolean canSelect,
      boolean isOwner,
      String owner,
      boolean rowSecurityActive) {}

  private final PostgresSettings settings;
  private final PipelineRules pipeline;
  private final PostgresSession session;
  private final Publication publication;
  private final String user;
  private final List<CheckFinding> findings = new ArrayList<>();

  PostgresRequirements(
      PostgresSettings settings,
      PipelineRules pipeline,
      PostgresSession session,
      Publication publication) {
    this.settings = settings;
    this.pipeline = pipeline;
    this.session = session;
    this.publication = publication;
    this.user = PostgresSql.identifier(session.queryValue("SELECT current_user"));
  }

  List<CheckFinding> run(String slot, List<PostgresTable> tables) {
    checkServer();
    checkSlots(slot);
    List<TableAccess> access = tables.stream().map(this::readAccess).toList();
    report(
        CheckFinding.Level.FAILURE,
        "grants",
        access.stream().flatMap(this::grantProblems),
        "%s can read the tables.".formatted(user));
    report(
        CheckFinding.Level.FAILURE,
        "row security",
        access.stream().flatMap(this::rowSecurityProblems),
        "No policy hides a row.");
    report(
        CheckFinding.Level.FAILURE,
        "publication",
        publicationProblems(access),
        publication.isManaged() ? "Firn can publish the tables." : publication.name() + " exists.");
    for (PostgresTable table : tables) {
      table
          .scope()
          .refusal()
          .ifPresent(
              why ->
                  findings.add(
                      CheckFinding.failure(
                          "rows", "%s would be parked, because %s.".formatted(table.name(), why))));
    }
    report(
        CheckFinding.Level.WARNING,
        "identity",
        tables.stream()
            .filter(table -> table.scope().refusal().isEmpty())
            .flatMap(
                table ->
                    table.whyNotCaptured().stream()
                        .map(
                            why ->
                                "%s would be copied whole at each sync, because %s."
                                    .formatted(table.name(), why))),
        "The log can follow every table.");

    return findings;
  }

  private void checkServer() {
    boolean encrypted =
        session
            .queryValue(
                "SELECT EXISTS (SELECT FROM pg_stat_ssl WHERE pid = pg_backend_pid() AND ssl)")
            .equals("t");
    String server =
        "PostgreSQL %s at %s, %s TLS."
            .formatted(
                session.queryValue("SHOW server_version"),
                settings,
                encrypted ? "with" : "without");
    findings.add(
        encrypted || Hosts.isLoopback(settings.host())
            ? CheckFinding.ok("server", server)
            : CheckFinding.warning(
                "server", server + " To insist on it, end source.url with ?sslmode=verify-full"));
    report(
        CheckFinding.Level.FAILURE,
        "wal_level",
        walLevelProblem(settings, session).stream(),
        "It is logical.");
    try {
      PostgresSession.openForReplication(settings).close();
      findings.add(CheckFinding.ok("replication", user + " may read the log."));
    } catch (FirnException e) {
      findings.add(CheckFinding.failure("replication", String.valueOf(e.getMessage())));
    }
  }

  /** Returns the problem and its fix, if {@code wal_level} is not logical. */
  static Optional<String> walLevelProblem(PostgresSettings settings, PostgresSession session) {
    return Optional.of(session.queryValue("SHOW wal_level"))
        .filter(level -> !level.equals("logical"))
        .map(
            level ->
                "PostgreSQL at %s has wal_level = %s, and Firn needs logical. Run ALTER SYSTEM SET wal_level = logical and restart the server; on a managed service, turn on logical replication in its parameters."
                    .formatted(settings, level));
  }

  private void checkSlots(String slot) {
    String others =
        "SELECT count(*) FROM pg_replication_slots WHERE slot_name <> %1$s AND NOT (temporary AND starts_with(slot_name, %1$s || '_'))"
            .formatted(PostgresSql.literal(slot));
    Stream<String> lacking =
        Stream.of(
                Map.entry("max_replication_slots", others),
                Map.entry("max_wal_senders", others + " AND active"))
            .flatMap(
                limit -> {
                  int allowed = Integer.parseInt(session.queryValue("SHOW " + limit.getKey()));
                  int needed =
                      Integer.parseInt(session.queryValue(limit.getValue())) + REQUIRED_SLOTS;
                  return allowed >= needed
                      ? Stream.empty()
                      : Stream.of(
                          "%s is %d, others use %d, and Firn needs %d. Drop an unused slot, or run ALTER SYSTEM SET %1$s = %d and restart the server."
                              .formatted(
                                  limit.getKey(),
                                  allowed,
                                  needed - REQUIRED_SLOTS,
                                  REQUIRED_SLOTS,
                                  needed));
                });
    boolean unlimited = session.queryValue("SHOW max_slot_wal_keep_size").equals("-1");
    report(
        CheckFinding.Level.FAILURE,
        "slots",
        lacking,
        "There is room for Firn's."
            + (unlimited
                ? " While Firn does not run, its slot keeps the log without limit;"
                    + " max_slot_wal_keep_size sets one."
                : ""));
  }

  private TableAccess readAccess(PostgresTable table) {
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
                .formatted(!table.key().isEmpty(), PostgresSql.textArray(read), table.oid()),
            row ->
                new TableAccess(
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

  private Stream<String> grantProblems(TableAccess access) {
    TableName name = access.table.name();
    return Stream.concat(
        access.hasSchemaUsage
            ? Stream.empty()
            : Stream.of(
                "The schema %s is closed to the role. Run: GRANT USAGE ON SCHEMA %s TO %s;"
                    .formatted(name.schema(), PostgresSql.identifier(name.schema()), user)),
        access.canSelect
            ? Stream.empty()
            : Stream.of(
                "%s cannot be read. Run: GRANT SELECT ON %s TO %s;"
                    .formatted(name, PostgresSql.identifier(name), user)));
  }

  private Stream<String> rowSecurityProblems(TableAccess access) {
    return access.rowSecurityActive
        ? Stream.of(
            "A policy hides rows of %s. Run: ALTER ROLE %s BYPASSRLS;"
                .formatted(access.table.name(), user))
        : Stream.empty();
  }

  private Stream<String> publicationProblems(List<TableAccess> access) {
    List<PostgresTable> followed =
        access.stream()
            .map(TableAccess::table)
            .filter(table -> table.whyNotCaptured().isEmpty())
            .toList();
    if (!publication.isManaged()) {
      return publication.missingProblem(access.stream().map(TableAccess::table).toList()).stream();
    }
    List<TableAccess> joining =
        access.stream()
            .filter(
                one ->
                    followed.contains(one.table)
                        && one.table.currentFingerprint().publicationMembership() == 0)
            .toList();
    if (session.isStandby() && !joining.isEmpty()) {
      return Stream.of(
          "The source is a standby, where Firn cannot publish tables. Run this on the primary, and"
              + " set source.publication to firn: "
              + Publication.createStatement("firn", followed));
    }
    Stream<String> create =
        publication.exists()
                || session
                    .queryValue("SELECT has_database_privilege(current_database(), 'CREATE')")
                    .equals("t")
            ? Stream.empty()
            : Stream.of(
                "GRANT CREATE ON DATABASE %s TO %s;"
                    .formatted(PostgresSql.identifier(settings.database()), user));
    String grants =
        Stream.concat(
                create,
                joining.stream()
                    .filter(one -> !one.isOwner)
                    .map(
                        one ->
                            "GRANT %s TO %s;".formatted(PostgresSql.identifier(one.owner), user)))
            .distinct()
            .collect(joining(" "));
    return grants.isEmpty()
        ? Stream.empty()
        : Stream.of(
            "%s cannot publish the tables. Either run: %s Or set source.publication to firn, and have the tables' owner run: %s"
                .formatted(user, grants, Publication.createStatement("firn", followed)));
  }

  private void report(
      CheckFinding.Level level, String subject, Stream<String> problems, String otherwise) {
    List<CheckFinding> found =
        problems.distinct().map(text -> new CheckFinding(level, subject, text)).toList();
    findings.addAll(found.isEmpty() ? List.of(CheckFinding.ok(subject, otherwise)) : found);
  }
}
