package dev.firn.mysql.internal.server;

/**
 * How far a MariaDB server has got as a replica. By default it does not log what it applies, and a
 * replica that ran only between two of Firn's checks leaves no other trace.
 *
 * @param position its {@code gtid_slave_pos}; empty on MySQL, where the GTIDs show such a gap
 * @param logsAppliedChanges whether {@code log_slave_updates} is on
 */
public record ReplicaState(String position, boolean logsAppliedChanges) {
  public boolean hasUnloggedChangesSince(ReplicaState earlier) {
    return !(logsAppliedChanges && earlier.logsAppliedChanges)
        && !position.equals(earlier.position);
  }
}
