package dev.firn.postgres.internal.log;

import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.slot.Lsn;
import dev.firn.source.TableSubscription;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.TreeSet;

/**
 * The positions at which to restart logical decoding, on a server that would otherwise leave
 * changes out.
 *
 * <p>Before the minor releases of May 2025, a transaction that wrote to a table while the table was
 * added to a publication makes the server's decoder remember the table as unpublished, for as long
 * as that decoding session lasts. The table's copy waits for all such transactions, so they commit
 * before the table's position. A session that starts at that position never decodes them. This
 * takes no lock, and works with any publication and on a standby.
 */
public final class DecodingRestartPoints {
  private static final Map<Integer, Integer> FIRST_FIXED_MINOR =
      Map.of(14, 18, 15, 13, 16, 9, 17, 5);

  private final NavigableSet<Long> positions = new TreeSet<>();

  public DecodingRestartPoints(PostgresSession session, List<TableSubscription> tables) {
    if (areNeeded(session)) {
      tables.forEach(table -> positions.add(Lsn.parse(table.from())));
    }
  }

  public static boolean areNeeded(PostgresSession session) {
    return session.minorVersion() < FIRST_FIXED_MINOR.getOrDefault(session.majorVersion(), 0);
  }

  /** Whether any decoding session will do, wherever it has begun. */
  boolean isEmpty() {
    return positions.isEmpty();
  }

  /**
   * Returns the position at which a decoding session that begins at {@code start} must be
   * restarted.
   */
  long nextAfter(long start) {
    Long next = positions.higher(start);
    return next == null ? Long.MAX_VALUE : next;
  }
}
