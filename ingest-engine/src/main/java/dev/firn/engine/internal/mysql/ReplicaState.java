package dev.firn.engine.internal.mysql;

/**
 * How far a MariaDB server has got as a replica. By default it does not log what it applies, and a
 * replica that ran only between two of Firn's checks leaves no other trace.
 *
 * @param position its {@code gtid_slave_pos}; empty on MySQL, where the GTIDs show such a gap
 * @param logged whether {@code log_slave_updates} is on
 */
record ReplicaState(String position, boolean logged) {
  boolean hasUnloggedChangesSince(ReplicaState earlier) {
    return !(logged && earlier.logged) && !position.equals(earlier.position);
  }
}
