package dev.firn.postgres.internal.snapshot;

import dev.firn.postgres.internal.catalog.PostgresFingerprint;
import dev.firn.postgres.internal.catalog.PostgresTable;
import dev.firn.postgres.internal.snapshot.OpenTransactions.Writer;
import dev.firn.source.SourceState;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.table.TableFingerprint;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;

/**
 * Keeps a table from being read while an open transaction has changes to it that would be neither
 * in the snapshot nor in the log after it. Thread-safe.
 *
 * <p>One such transaction wrote to the table before that joined the publication. The catalog does
 * not say when that was, so the table waits for all the writers that it had at the first snapshot
 * after Firn saw it as a member. Later writers do not count, or a busy table would wait for ever.
 *
 * <p>The other has committed, but waits for a synchronous standby and so is not visible. The slot
 * may be past its commit already, so that the log cannot show it.
 */
final class OpenWriterGuard {
  private final Supplier<SourceState> lake;

  /** By publication epoch: transactions from this id on began after the table had joined. */
  private final Map<String, Long> joinedBefore = new HashMap<>();

  /** The epochs whose earlier writers are known to have ended. */
  private final Set<String> settled = new HashSet<>();

  private boolean hasReadLake;

  OpenWriterGuard(Supplier<SourceState> lake) {
    this.lake = lake;
  }

  /**
   * Throws if the table must wait for a later snapshot.
   *
   * @param horizon the next transaction id at a time after the table was described
   * @param writers those with a lower id that the snapshot may lack
   */
  synchronized void check(PostgresTable table, long horizon, List<Writer> writers) {
    if (table.whyNotCaptured().isPresent()) {
      return;
    }
    String epoch = table.currentFingerprint().publicationEpoch();
    long joined = joinedBefore.merge(epoch, horizon, Math::min);
    for (Writer writer : writers) {
      if (!writer.mayHaveWritten(table)) {
        continue;
      }
      if (writer.id() < joined && !isSettled(epoch)) {
        throw new TableUnavailableException(
            table.name(),
            "It is new in the publication, and waits for %s to end, which may have written to it earlier. It goes on by itself afterwards."
                .formatted(writer.describe()));
      }
      if (writer.mayAwaitStandby()) {
        throw new TableUnavailableException(
            table.name(),
            "It waits for %s to end, which has written to it and may be waiting for a synchronous standby. It goes on by itself afterwards. A member of pg_read_all_stats can tell, and waits only for one that is."
                .formatted(writer.describe()));
      }
    }
  }

  /** The lake has an epoch only from a snapshot that has passed this check. */
  private boolean isSettled(String epoch) {
    if (!hasReadLake) {
      for (TableFingerprint stored : lake.get().fingerprints().values()) {
        settled.add(PostgresFingerprint.fromJson(stored).publicationEpoch());
      }
      hasReadLake = true;
    }
    return settled.contains(epoch);
  }
}
