package dev.firn.postgres.internal.failover;

import dev.firn.catalog.FirnException;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.slot.Lsn;
import dev.firn.source.ability.SupportsRestoreDetection.Fork;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Tells where the server's log parts from the one that the lake has read. A promoted standby starts
 * a new timeline, and reuses the positions of whatever it had not received, so positions alone do
 * not show what is lost. Its history file says where it left each earlier timeline.
 */
public final class Timelines {
  /** An incarnation that a release without timelines has stored is only the server's start. */
  private static final Pattern INCARNATION = Pattern.compile("(.*) timeline (\\d+)");

  private static final Pattern HISTORY_LINE =
      Pattern.compile("(?m)^\\s*(\\d+)\\s+(\\p{XDigit}+/\\p{XDigit}+)");

  private final PostgresSession session;
  private final boolean severalHosts;

  /** What a walsender has reported, which on a standby may be ahead of the control file. */
  private long reported;

  public Timelines(PostgresSession session, boolean severalHosts) {
    this.severalHosts = severalHosts;
    this.session = session;
  }

  /** The server's start and its timeline. It is stored with each checkpoint. */
  public String incarnation() {
    return serverStart() + " timeline " + Math.max(reported, session.timeline());
  }

  public Optional<Fork> findFork(String incarnation) {
    Matcher stored = INCARNATION.matcher(incarnation);
    // A server that has run all along has lost nothing, even if it was promoted meanwhile.
    if (!stored.matches() || stored.group(1).equals(serverStart())) {
      return Optional.empty();
    }
    long earlier = Long.parseLong(stored.group(2));
    if (earlier == session.timeline() && !session.isStandby()) {
      return Optional.empty();
    }
    try (PostgresSession replication = session.server().openForReplication()) {
      reported = replication.query("IDENTIFY_SYSTEM", row -> row.getLong("timeline")).get(0);
      if (reported == earlier) {
        return Optional.empty();
      }
      if (reported < earlier && severalHosts) {
        throw new FirnException.OutsideFailure(
            "%s is a former primary, and the host that took over from it does not answer as one. Nothing is lost; try again. If this host is to be the source again, name it alone in source.url."
                .formatted(session.server()));
      }
      String history =
          reported < earlier
              ? ""
              : replication
                  .query("TIMELINE_HISTORY " + reported, row -> row.getString("content"))
                  .get(0);
      return Optional.of(findFork(history, earlier, reported));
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

  private String serverStart() {
    return session.queryValue("SELECT pg_postmaster_start_time()");
  }
}
