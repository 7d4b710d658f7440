package dev.firn.postgres.internal.slot;

import dev.firn.postgres.internal.connection.PostgresSession;
import java.util.List;

/**
 * A standby's slot that {@code synchronized_standby_slots} names. A failover slot delivers nothing
 * that one of these has not received.
 *
 * @param received how far the standby has the log; 0 if the slot is missing or invalid
 */
public record AwaitedStandby(String slot, long received, boolean connected) {
  /** Needs version 17. */
  public static List<AwaitedStandby> read(PostgresSession primary) {
    return primary.query(
        """
        SELECT name, coalesce(restart_lsn, '0/0'), active
        FROM unnest(regexp_split_to_array(lower(current_setting('synchronized_standby_slots', true)), '[\\s,"]+')) name
          LEFT JOIN pg_replication_slots ON slot_name = name AND slot_type = 'physical' AND invalidation_reason IS NULL
        WHERE name <> ''
        """,
        row ->
            new AwaitedStandby(row.getString(1), Lsn.parse(row.getString(2)), row.getBoolean(3)));
  }

  /** Says that the server waits for this standby, and what to do. */
  public String describeWait() {
    String state =
        received == 0
            ? "is missing or has never been used"
            : connected ? "has a standby that lags" : "has no standby connected";
    return "PostgreSQL holds changes back from Firn until the slot %s has them, as synchronized_standby_slots asks, and that slot %s. Bring its standby up to date, or take it out of synchronized_standby_slots and reload."
        .formatted(slot, state);
  }
}
