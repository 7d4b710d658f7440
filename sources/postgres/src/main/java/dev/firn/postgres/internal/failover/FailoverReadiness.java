package dev.firn.postgres.internal.failover;

import static dev.firn.postgres.internal.connection.PostgresSql.literal;

import dev.firn.catalog.FirnException;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.PostgresSettings.Host;
import dev.firn.postgres.internal.slot.AwaitedStandby;
import dev.firn.postgres.internal.slot.ReplicationSlot;
import dev.firn.postgres.internal.slot.SynchronousStandbyNames;
import dev.firn.source.CheckFinding;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Says whether the pipeline would go on without a new copy after a failover, and what to set. */
public final class FailoverReadiness {
  private static final String SUBJECT = "failover";
  private static final String NOT_SURVIVED = "A failover would need a new copy of every table";
  private static final String STANDBY_SETTINGS =
      "sync_replication_slots = on, hot_standby_feedback = on, primary_slot_name, and a dbname in"
          + " primary_conninfo";

  private final PostgresSession session;
  private final String slot;
  private final List<Host> otherHosts;

  /** Takes all the hosts of the URL. */
  public FailoverReadiness(PostgresSession session, String slot, List<Host> hosts) {
    this.session = session;
    this.slot = slot;
    this.otherHosts =
        hosts.stream().filter(host -> !session.server().settings().hosts().contains(host)).toList();
  }

  /** Returns the problem and its fix, if the source is a standby that sends no feedback. */
  public static Optional<String> feedbackProblem(PostgresSession session) {
    if (!session.hasRows(
        "SELECT WHERE pg_is_in_recovery() AND current_setting('hot_standby_feedback') = 'off'")) {
      return Optional.empty();
    }
    return Optional.of(
        "The standby %s has hot_standby_feedback = off, so a vacuum on its primary can invalidate Firn's slot, and every table would have to be copied again. On the standby, run ALTER SYSTEM SET hot_standby_feedback = on, and reload."
            .formatted(session.server()));
  }

  /** A server without standbys gets no warning, as it cannot fail over. */
  public List<CheckFinding> check() {
    if (session.isStandby()) {
      return List.of(
          feedbackProblem(session)
              .map(problem -> CheckFinding.warning("standby", problem))
              .orElse(CheckFinding.ok("standby", "It has hot_standby_feedback.")),
          CheckFinding.ok(
              SUBJECT,
              "The slot is on this standby alone. It survives if the standby is promoted or follows"
                  + " a new primary, and is lost with the standby."));
    }
    boolean hasStandbys =
        !otherHosts.isEmpty()
            || session.hasRows(
                """
                SELECT FROM pg_replication_slots WHERE slot_type = 'physical' AND NOT temporary UNION ALL
                SELECT FROM pg_stat_activity WHERE datid IS NULL AND pid IN (SELECT pid FROM pg_stat_replication)
                """);
    if (!new ReplicationSlot(session, slot).supportsFailover()) {
      String text = NOT_SURVIVED + ", as standbys keep a slot only from PostgreSQL 17 on.";
      return List.of(
          hasStandbys ? CheckFinding.warning(SUBJECT, text) : CheckFinding.ok(SUBJECT, text));
    }
    List<AwaitedStandby> awaited = AwaitedStandby.read(session);
    if (!hasStandbys && awaited.isEmpty()) {
      return List.of(
          CheckFinding.ok(
              SUBJECT,
              "The server has no standby. For Firn to survive a failover, one would need %s."
                  .formatted(STANDBY_SETTINGS)));
    }
    List<String> problems = findProblems(awaited);
    return problems.isEmpty()
        ? List.of(CheckFinding.ok(SUBJECT, "It would be survived: every standby has the slot."))
        : problems.stream().map(problem -> CheckFinding.warning(SUBJECT, problem)).toList();
  }

  private List<String> findProblems(List<AwaitedStandby> awaited) {
    List<String> problems = new ArrayList<>();
    boolean failoverSlot = hasSlot(session, "failover");
    if (!failoverSlot) {
      problems.add(
          "%s until %s is a failover slot. The next sync sees to that."
              .formatted(NOT_SURVIVED, slot));
    }
    awaited.stream()
        .filter(standby -> !standby.connected())
        .forEach(standby -> problems.add(standby.describeWait()));
    if (otherHosts.isEmpty()) {
      problems.add(
          "Firn cannot tell whether a failover would be survived, as source.url names no standby. List them there, as in host1:5432,host2:5432. Each needs %s%s."
              .formatted(
                  STANDBY_SETTINGS,
                  awaited.isEmpty()
                      ? "; and the primary needs their slots in synchronized_standby_slots"
                      : ""));
    }
    for (Host host : otherHosts) {
      try (PostgresSession other = session.server().visit(host)) {
        List<String> fixes = findFixes(other, awaited, failoverSlot);
        if (!fixes.isEmpty()) {
          problems.add(
              "A failover to %s may not be survived. %s".formatted(host, String.join(" ", fixes)));
        }
      } catch (FirnException e) {
        problems.add(
            "Firn cannot tell whether a failover to %s would be survived. %s"
                .formatted(host, e.getMessage()));
      }
    }
    return problems;
  }

  private List<String> findFixes(
      PostgresSession standby, List<AwaitedStandby> awaited, boolean failoverSlot) {
    if (!standby.isStandby()) {
      return List.of("It is a primary too. Make it a standby, or take it out of source.url.");
    }
    List<String> fixes = new ArrayList<>();
    for (String name : List.of("sync_replication_slots", "hot_standby_feedback")) {
      if (!setting(standby, name).equals("on")) {
        fixes.add("There, set " + name + " = on.");
      }
    }
    if (!setting(standby, "wal_level").equals("logical")) {
      fixes.add("There, set wal_level = logical.");
    }
    String physicalSlot = setting(standby, "primary_slot_name");
    if (physicalSlot.isEmpty()) {
      fixes.add("There, set primary_slot_name to a physical slot of the primary.");
    }
    if (hasSlot(standby, "to_jsonb(s) ->> 'synced' = 'false'")) {
      fixes.add(
          "Its own slot from before is in the way. There, run: SELECT pg_drop_replication_slot(%s);"
              .formatted("'" + slot + "'"));
    } else if (fixes.isEmpty()
        && failoverSlot
        && !hasSlot(standby, "NOT temporary AND invalidation_reason IS NULL")) {
      fixes.add(
          "It has no lasting copy of the slot yet. That comes after a few syncs, if its"
              + " primary_conninfo has a dbname.");
    }
    if (awaited.stream().noneMatch(each -> each.slot().equals(physicalSlot))) {
      fixes.add(
          "On the primary, add %s to synchronized_standby_slots, or Firn may read changes that the standby never gets."
              .formatted(physicalSlot.isEmpty() ? "that slot" : physicalSlot));
    }
    if (SynchronousStandbyNames.matches(
        setting(standby, "synchronous_standby_names"), standby.initialApplicationName())) {
      fixes.add("There, make synchronous_standby_names list the real standbys, and not Firn.");
    }
    return fixes;
  }

  private boolean hasSlot(PostgresSession server, String condition) {
    return server.hasRows(
        "SELECT FROM pg_replication_slots s WHERE slot_name = %s AND %s"
            .formatted(literal(slot), condition));
  }

  private static String setting(PostgresSession server, String name) {
    return server.queryValue("SELECT current_setting(%s, true)".formatted(literal(name)));
  }
}
