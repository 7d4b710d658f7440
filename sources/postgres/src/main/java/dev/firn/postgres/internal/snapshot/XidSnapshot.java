package dev.firn.postgres.internal.snapshot;

import static java.util.stream.Collectors.toSet;

import java.util.Arrays;
import java.util.Set;

/**
 * Which transactions a snapshot sees. On a standby the server leaves the running ones out, so there
 * it cannot be trusted.
 *
 * @param running ids in 32 bits, as the log has them
 */
record XidSnapshot(long xmax, Set<Integer> running) {
  static final String CURRENT_SQL = "SELECT pg_current_snapshot()::text";

  /** Takes the text of {@code pg_current_snapshot()}, such as {@code 10:20:10,14}. */
  static XidSnapshot parse(String text) {
    String[] parts = text.split(":", -1);
    return new XidSnapshot(
        Long.parseLong(parts[1]),
        Arrays.stream(parts[2].split(",", -1))
            .filter(id -> !id.isEmpty())
            .map(id -> (int) Long.parseLong(id))
            .collect(toSet()));
  }

  /** Whether it sees a committed transaction. Ids wrap around, so their difference decides. */
  boolean sees(int xid) {
    return xid - (int) xmax < 0 && !running.contains(xid);
  }
}
