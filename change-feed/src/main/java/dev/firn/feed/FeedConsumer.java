package dev.firn.feed;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.ConsumerCursors;
import dev.firn.catalog.table.SnapshotTags;
import dev.firn.catalog.table.TableNames;
import java.util.HashSet;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;

/**
 * A named reader of a {@link ChangeFeed}. Its cursor is kept in the table and moves only when it
 * acknowledges, so it gets every change at least once. Firn's expiry spares its cursor. What it has
 * yet to read of a thinned history comes as one net change.
 */
public final class FeedConsumer {
  private final ChangeFeed feed;
  private final Table table;
  private final String name;

  FeedConsumer(ChangeFeed feed, Table table, String name) {
    if (!name.matches("[A-Za-z0-9_-]{1,64}")) {
      throw new FirnException.BadSettings(
          "A consumer's name takes up to 64 letters, digits, underscores and hyphens.");
    }
    this.feed = feed;
    this.table = table;
    this.name = name;
  }

  /** The snapshot that was last acknowledged, if any was. */
  public OptionalLong cursor() {
    return ConsumerCursors.read(table.properties(), name);
  }

  /**
   * Refreshes the table, and returns what is new since the cursor; for a new consumer, every row.
   * Empty if there is no newer snapshot.
   */
  public Optional<Changes> poll() {
    table.refresh();
    Snapshot current = table.currentSnapshot();
    boolean caughtUp = current == null || cursor().equals(OptionalLong.of(current.snapshotId()));
    if (caughtUp) {
      return Optional.empty();
    }
    hold(Set.of(current.snapshotId()));
    return Optional.of(upTo(current.snapshotId()));
  }

  /**
   * Keeps snapshots from being thinned until the next call, so that they can be acknowledged
   * however long the changes take to store. {@link #poll} does this itself. It refreshes the table,
   * so call it before asking for the changes.
   */
  public void hold(Set<Long> snapshotIds) {
    Set<Long> ahead = new HashSet<>(snapshotIds);
    cursor().ifPresent(ahead::remove);
    ahead.removeIf(id -> table.snapshot(id) == null);
    if (!ahead.isEmpty()) {
      SnapshotTags.commitWithRetries(
          table, latest -> ConsumerCursors.startRead(latest, name, ahead));
    }
  }

  /**
   * What lies between the cursor and a snapshot; for a new consumer, every row of that snapshot.
   *
   * @throws FirnException.NeedsDecision if the cursor has expired
   */
  public Changes upTo(long snapshotId) {
    OptionalLong cursor = cursor();
    if (cursor.isEmpty()) {
      return feed.net().upTo(snapshotId);
    }
    if (table.snapshot(cursor.getAsLong()) == null) {
      throw new FirnException.NeedsDecision(
          "The consumer %s of %s stands at snapshot %d, which has expired, so its changes are lost. To have it start again with every row: firn changes %2$s --consumer %1$s --forget"
              .formatted(name, TableNames.of(table), cursor.getAsLong()));
    }
    return feed.between(cursor.getAsLong(), snapshotId);
  }

  /** Moves the cursor to a snapshot. Call it once the changes up to there are safely stored. */
  public void acknowledge(long snapshotId) {
    SnapshotTags.commitWithRetries(
        table,
        latest ->
            ConsumerCursors.move(latest, name, Snapshots.require(table, snapshotId).snapshotId()));
  }

  /** Removes the cursor. Nothing is kept for this name any more, and under it a consumer is new. */
  public void forget() {
    SnapshotTags.commitWithRetries(
        table, latest -> cursor().isEmpty() ? latest : ConsumerCursors.remove(latest, name));
  }
}
