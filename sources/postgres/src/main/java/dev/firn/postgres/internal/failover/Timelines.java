package dev.firn.postgres.internal.failover;

import dev.firn.catalog.FirnException;
import dev.firn.postgres.internal.connection.PostgresServer.SystemIdentity;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.slot.Lsn;
import dev.firn.source.ability.SupportsRestoreDetection.Fork;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Tells where the server's log parts from the one that the lake has read. A promoted standby starts
 * a new timeline, and reuses the positions of whatever it had not received, so positions alone do
 * not show what is lost. Its history file says where it left each earlier timeline.
 */
public final class Timelines {
  /**
   * A standby's incarnation, or one that a release without timelines has stored, does not match.
   */
  private static final Pattern INCARNATION =
      Pattern.compile("(.*) timeline (\\d+) of cluster (-?\\d+)");

  private static final Pattern HISTORY_LINE =
      Pattern.compile("(?m)^\\s*(\\d+)\\s+(\\p{XDigit}+/\\p{XDigit}+)");

  private final PostgresSession session;
  private final boolean severalHosts;
  private @Nullable SystemIdentity ofPrimary;

  public Timelines(PostgresSession session, boolean severalHosts) {
    this.severalHosts = severalHosts;
    this.session = session;
  }

  /**
   * The server's start, and a primary's timeline. It is stored with each checkpoint. A standby may
   * name a timeline that it has left, which would later look like a fork. And it needs none, as no
   * other server gets a copy of its slot.
   */
  public String incarnation() {
    if (session.isStandby()) {
      return serverStart();
    }
    SystemIdentity now = identify();
    return "%s timeline %s of cluster %s".formatted(serverStart(), now.timeline(), now.cluster());
  }

  public Optional<Fork> findFork(String incarnation) {
    Matcher stored = INCARNATION.matcher(incarnation);
    // A server that has run all along has lost nothing, even if it was promoted meanwhile.
    if (!stored.matches() || stored.group(1).equals(serverStart())) {
      return Optional.empty();
    }
    SystemIdentity now = identify();
    if (!stored.group(3).equals(Long.toString(now.cluster()))) {
      return Optional.of(
          new Fork(
              Lsn.toPosition(0),
              "the source is another cluster than the lake has read, as after pg_upgrade"));
    }
    long earlier = Long.parseLong(stored.group(2));
    if (now.timeline() == earlier) {
      return Optional.empty();
    }
    if (now.timeline() < earlier && severalHosts) {
      throw new FirnException.OutsideFailure(
          "%s is a former primary, and the host that took over from it does not answer as one. Nothing is lost; try again. If this host is to be the source again, name it alone in source.url."
              .formatted(session.server()));
    }
    String history = now.timeline() < earlier ? "" : history(now.timeline());
    return Optional.of(findFork(history, earlier, now.timeline()));
  }

  private String history(long timeline) {
    try (PostgresSession replication = session.server().openForReplication()) {
      return replication
          .query("TIMELINE_HISTORY " + timeline, row -> row.getString("content"))
          .get(0);
    }
  }

  private static Fork findFork(String history, long earlier, long current) {
    for (Matcher line = HISTORY_LINE.matcher(history); line.find(); ) {
      if (Long.parseLong(line.group(1)) == earlier) {
        long end = Lsn.parse(line.group(2));
        return new Fork(
            Lsn.toPosition(end),
            "the source failed over, or was recovered from a backup, at " + Lsn.format(end));
      }
    }
    return new Fork(
        Lsn.toPosition(0),
        "the source is on timeline %d, which does not descend from the lake's timeline %d, as when source.url leads to a former primary"
            .formatted(current, earlier));
  }

  /** A primary stays on its timeline for as long as it runs. */
  private SystemIdentity identify() {
    if (ofPrimary == null && !session.isStandby()) {
      ofPrimary = session.server().identify();
    }
    return ofPrimary != null ? ofPrimary : session.server().identify();
  }

  private String serverStart() {
    return session.queryValue("SELECT pg_postmaster_start_time()");
  }
}
