package dev.firn.feed;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.FirnColumns;
import dev.firn.catalog.table.TableNames;
import dev.firn.catalog.table.ThinnedHistory;
import java.nio.file.Path;
import java.util.List;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.iceberg.util.SnapshotUtil;

/**
 * Reads what changed in a table between two snapshots, from the differences of its delete files and
 * its data files. The cost follows the change, not the table. A change that leaves a row as it was
 * gives nothing, and so does compaction. Immutable.
 */
public final class ChangeFeed {
  private final Table table;
  private final List<String> columns;
  private final boolean net;
  private final Path spillFolder;

  private ChangeFeed(Table table, List<String> columns, boolean net, Path spillFolder) {
    this.table = table;
    this.columns = columns;
    this.net = net;
    this.spillFolder = spillFolder;
  }

  /** Every column and every commit of a table, as it was last loaded or refreshed. */
  public static ChangeFeed of(Table table) {
    return new ChangeFeed(table, List.of(), false, Path.of(System.getProperty("java.io.tmpdir")));
  }

  /** Only these columns, and only the changes that touch them. */
  public ChangeFeed select(List<String> names) {
    return new ChangeFeed(table, List.copyOf(names), net, spillFolder);
  }

  /** Each row's net change over the whole range, in place of one for each commit. */
  public ChangeFeed net() {
    return new ChangeFeed(table, columns, true, spillFolder);
  }

  /**
   * Where to sort a commit that does not fit in memory. The default is the system's temporary
   * folder.
   */
  public ChangeFeed spillingTo(Path folder) {
    return new ChangeFeed(table, columns, net, folder);
  }

  /** The columns of the changes up to the current snapshot, even if the table has none yet. */
  public Schema schema() {
    return FeedColumns.of(table.schema(), List.of(), columns).output();
  }

  /**
   * The changes after one snapshot, up to and including another, under the schema of the second.
   *
   * @throws FirnException.NeedsDecision if either has expired
   */
  public Changes between(long fromSnapshotId, long toSnapshotId) {
    Snapshot from = Snapshots.require(table, fromSnapshotId);
    Snapshot to = Snapshots.require(table, toSnapshotId);
    // After a rollback, the way to the current snapshot does lead backwards.
    if (to.sequenceNumber() < from.sequenceNumber()
        && ThinnedHistory.of(table).ancestors(table.currentSnapshot()).contains(from)) {
      throw new FirnException.BadSettings(
          "The snapshot %d of %s is older than %d, where the changes are to start."
              .formatted(toSnapshotId, TableNames.of(table), fromSnapshotId));
    }
    return changes(SnapshotStep.between(table, from, to), to);
  }

  /**
   * The rows of the oldest snapshot since which every commit is kept, as {@code read} events, and
   * the changes from there on.
   */
  public Changes upTo(long snapshotId) {
    Snapshot to = Snapshots.require(table, snapshotId);
    return changes(
        net ? List.of(new SnapshotStep(null, to)) : SnapshotStep.between(table, null, to), to);
  }

  /**
   * A reader whose place in this feed is kept in the table, under a name of letters, digits, _ and
   * -.
   */
  public FeedConsumer consumer(String name) {
    return new FeedConsumer(this, table, name);
  }

  /**
   * One of the {@link Changes#splits} of this table's feed, with this feed's columns. The table may
   * have had further commits since.
   *
   * @throws FirnException.NeedsDecision if one of the split's snapshots has expired
   */
  public Changes read(ChangeSplit split) {
    Schema schema = Snapshots.requireSchema(table, split.schemaId());
    List<NestedField> key = split.keyFieldIds().stream().map(schema::findField).toList();
    return new Changes(table, split, FeedColumns.of(schema, key, columns), spillFolder);
  }

  private Changes changes(List<SnapshotStep> steps, Snapshot to) {
    Schema schema =
        to.equals(table.currentSnapshot())
            ? table.schema()
            : SnapshotUtil.schemaFor(table, to.snapshotId());
    return read(
        new ChangeSplit(
            SnapshotStep.startId(steps),
            SnapshotStep.endIds(steps),
            0,
            1,
            net,
            to.snapshotId(),
            schema.schemaId(),
            FirnColumns.keyFields(schema, table.properties()).stream()
                .map(NestedField::fieldId)
                .toList(),
            List.of()));
  }
}
