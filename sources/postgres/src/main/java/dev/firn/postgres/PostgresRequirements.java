package dev.firn.postgres;

import static dev.firn.postgres.internal.connection.PostgresSql.identifier;
import static java.util.stream.Collectors.joining;

import dev.firn.catalog.FirnException;
import dev.firn.postgres.internal.catalog.PostgresTable;
import dev.firn.postgres.internal.catalog.Publication;
import dev.firn.postgres.internal.catalog.TableAccess;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.PostgresSettings;
import dev.firn.postgres.internal.connection.PostgresSql;
import dev.firn.postgres.internal.failover.FailoverReadiness;
import dev.firn.postgres.internal.slot.SynchronousStandbyNames;
import dev.firn.source.CheckFinding;
import dev.firn.source.PipelineRules;
import dev.firn.source.config.TableRule;
import dev.firn.source.support.Hosts;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** What {@code firn check} tests of PostgreSQL. Every query only reads. */
final class PostgresRequirements {
  /** One slot to stream from, and one for the snapshot of a copy or a comparison. */
  private static final int REQUIRED_SLOTS = 2;

  /** What the role may do with a table. */
  private record TableRights(
      PostgresTable table,
      boolean hasSchemaUsage,
      boolean canSelect,
      boolean isOwner,
      String owner,
      boolean ownerIsSuperuser,
      boolean rowSecurityActive) {}

  private final PostgresSettings settings;
  private final List<PostgresSettings.Host> hosts;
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
    this.settings = session.server().settings();
    this.hosts = settings.hosts();
    this.pipeline = pipeline;
    this.session = session;
    this.publication = publication;
    this.user = identifier(session.queryValue("SELECT current_user"));
  }

  List<CheckFinding> run(String slot, List<PostgresTable> tables) {
    checkServer();
    checkSlots(slot);
    findings.addAll(new FailoverReadiness(session, slot, hosts).check());
    List<TableRights> access = tables.stream().map(this::readAccess).toList();
    checkGrants(access);
    String publishes =
        publication.isManaged() ? "Firn can publish the tables." : publication.name() + " exists.";
    report("publication", publicationProblem(tables, access).stream().toList(), publishes);
    checkCapture(tables);
    return findings;
  }

  private void checkCapture(List<PostgresTable> tables) {
    List<CheckFinding> warnings = new ArrayList<>();
    for (PostgresTable table : tables) {
      table
          .access()
          .whyNotDescribed()
          .map(why -> CheckFinding.warning("rows", table.name() + " would be parked. " + why))
          .ifPresent(findings::add);
      Optional<String> refusal = table.scope().refusal();
      if (refusal.isPresent()) {
        findings.add(
            CheckFinding.failure(
                "rows", "%s would be parked, because %s.".formatted(table.name(), refusal.get())));
      } else if (table.whyNotCaptured().isPresent()) {
        String text =
            "%s would be copied whole at each sync, because %s."
                .formatted(table.name(), table.whyNotCaptured().get());
        warnings.add(CheckFinding.warning("identity", text));
      }
    }
    findings.addAll(warnings);
    if (warnings.isEmpty()) {
      findings.add(CheckFinding.ok("identity", "The log can follow every table."));
    }
  }

  private void checkServer() {
    boolean encrypted =
        session.hasRows("SELECT FROM pg_stat_ssl WHERE pid = pg_backend_pid() AND ssl");
    String server =
        "PostgreSQL %s at %s, %s TLS."
            .formatted(
                session.queryValue("SHOW server_version"),
                settings,
                encrypted ? "with" : "without");
    findings.add(
        encrypted || Hosts.isLoopback(settings.hosts().get(0).name())
            ? CheckFinding.ok("server", server)
            : CheckFinding.warning(
                "server", server + " To insist on it, end source.url with ?sslmode=verify-full"));
    report("wal_level", walLevelProblem(settings, session).stream().toList(), "It is logical.");
    report(
        "commits",
        SynchronousStandbyNames.findProblem(session).stream().toList(),
        "Firn cannot become a synchronous standby.");
    try {
      session.server().openForReplication().close();
      findings.add(CheckFinding.ok("replication", user + " may read the log."));
    } catch (FirnException e) {
      findings.add(CheckFinding.failure("replication", String.valueOf(e.getMessage())));
    }
  }

  /** Returns the problem and its fix, if {@code wal_level} is not logical. */
  static Optional<String> walLevelProblem(PostgresSettings settings, PostgresSession session) {
    String level = session.queryValue("SHOW wal_level");
    if (level.equals("logical")) {
      return Optional.empty();
    }
    return Optional.of(
        "PostgreSQL at %s has wal_level = %s, and Firn needs logical. Run ALTER SYSTEM SET wal_level = logical and restart the server; on a managed service, turn on logical replication in its parameters."
            .formatted(settings, level));
  }

  private void checkSlots(String slot) {
    String others =
        "SELECT count(*) FROM pg_replication_slots WHERE slot_name <> %1$s AND NOT (temporary AND starts_with(slot_name, %1$s || '_'))"
            .formatted(PostgresSql.literal(slot));
    List<String> lacking = new ArrayList<>();
    for (String setting : List.of("max_replication_slots", "max_wal_senders")) {
      long allowed = session.queryLong("SHOW " + setting);
      long used =
          session.queryLong(setting.equals("max_wal_senders") ? others + " AND active" : others);
      if (allowed < used + REQUIRED_SLOTS) {
        lacking.add(
            "%s is %d, others use %d, and Firn needs %d. Drop an unused slot, or run ALTER SYSTEM SET %1$s = %s and restart the server."
                .formatted(setting, allowed, used, REQUIRED_SLOTS, used + REQUIRED_SLOTS));
      }
    }
    boolean unlimited = session.queryValue("SHOW max_slot_wal_keep_size").equals("-1");
    report(
        "slots",
        lacking,
        "There is room for Firn's."
            + (unlimited
                ? " While Firn does not run, its slot keeps the log without limit;"
                    + " max_slot_wal_keep_size sets one."
                : ""));
  }

  private TableRights readAccess(PostgresTable table) {
    TableRule rule = pipeline.ruleFor(table.name()).orElseThrow();
    List<String> read =
        table.columns().stream()
            .map(SourceColumn::name)
            .filter(name -> !rule.column(name).exclude())
            .toList();
    // A table without a key is split by ctid, which no grant on columns covers.
    return session
        .queryFirst(
            """
            SELECT has_schema_privilege(relnamespace, 'USAGE'),
              has_table_privilege(oid, 'SELECT')
                OR %s AND true = ALL (SELECT has_column_privilege(c.oid, name, 'SELECT') FROM unnest(%s) name),
              pg_has_role(relowner, 'USAGE'), pg_get_userbyid(relowner), %s, row_security_active(oid)
            FROM pg_class c WHERE oid = %s
            """
                .formatted(
                    !table.key().isEmpty(),
                    PostgresSql.textArray(read),
                    TableAccess.OWNER_IS_SUPERUSER_SQL,
                    table.oid()),
            row ->
                new TableRights(
                    table,
                    row.getBoolean(1),
                    row.getBoolean(2),
                    row.getBoolean(3),
                    row.getString(4),
                    row.getBoolean(5),
                    row.getBoolean(6)))
        .orElseThrow(
            () ->
                new FirnException.OutsideFailure(
                    table.name() + " was dropped during the check. Try again."));
  }

  private void checkGrants(List<TableRights> tables) {
    List<String> missing = new ArrayList<>();
    List<String> policies = new ArrayList<>();
    for (TableRights access : tables) {
      TableName name = access.table.name();
      if (!access.hasSchemaUsage) {
        missing.add(
            "The schema %s is closed to the role. Run: GRANT USAGE ON SCHEMA %s TO %s;"
                .formatted(name.schema(), identifier(name.schema()), user));
      }
      if (!access.canSelect) {
        missing.add(
            "%s cannot be read. Run: GRANT SELECT ON %s TO %s;"
                .formatted(name, identifier(name), user));
      }
      if (access.rowSecurityActive) {
        policies.add(
            "A policy hides rows of %s. Run: ALTER ROLE %s BYPASSRLS;".formatted(name, user));
      }
    }
    report("grants", missing, user + " can read the tables.");
    report("row security", policies, "No policy hides a row.");
  }

  private Optional<String> publicationProblem(
      List<PostgresTable> tables, List<TableRights> access) {
    if (!publication.isManaged()) {
      return publication.missingProblem(tables);
    }
    List<PostgresTable> captured =
        tables.stream().filter(table -> table.whyNotCaptured().isEmpty()).toList();
    String create = Publication.createStatement("firn", captured);
    List<TableRights> joining =
        access.stream()
            .filter(one -> one.table.whyNotCaptured().isEmpty())
            .filter(one -> one.table.currentFingerprint().publicationMembership() == 0)
            .toList();
    if (session.isStandby() && !joining.isEmpty()) {
      return Optional.of(
          "The source is a standby, where Firn cannot publish tables. Run this on the primary, and"
              + " set source.publication to firn: "
              + create);
    }
    Set<String> grants = new LinkedHashSet<>();
    if (!publication.exists()
        && !session.hasRows("SELECT WHERE has_database_privilege(current_database(), 'CREATE')")) {
      grants.add(
          "GRANT CREATE ON DATABASE %s TO %s;".formatted(identifier(settings.database()), user));
    }
    for (TableRights one : joining) {
      if (!one.isOwner) {
        // A member of such an owner could do anything, so only that table changes hands.
        grants.add(
            one.ownerIsSuperuser
                ? "ALTER TABLE %s OWNER TO %s;".formatted(identifier(one.table.name()), user)
                : "GRANT %s TO %s;".formatted(identifier(one.owner), user));
      }
    }
    if (grants.isEmpty()) {
      return Optional.empty();
    }
    return Optional.of(
        "%s cannot publish the tables. Either run: %s Or set source.publication to firn, and have the tables' owner run: %s"
            .formatted(user, String.join(" ", grants), create));
  }

  private void report(String subject, List<String> failures, String otherwise) {
    failures.stream().distinct().forEach(text -> findings.add(CheckFinding.failure(subject, text)));
    if (failures.isEmpty()) {
      findings.add(CheckFinding.ok(subject, otherwise));
    }
  }
}
