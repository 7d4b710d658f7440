package dev.firn.engine.admin;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.concurrent.Overlap;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.catalog.table.SnapshotTags;
import dev.firn.catalog.table.TableNames;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointRows;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.config.LakeSettings;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.internal.history.TableHistories;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.engine.plan.TableState;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.SnapshotRef;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.NoSuchTableException;

/**
 * One tag on all of a pipeline's tables, at the last checkpoint. It needs no lock and no source,
 * since a checkpoint names snapshots that exist already.
 *
 * @param position of the checkpoint
 * @param tagged the tables that have the tag
 * @param inconsistentTables for each table that the tag does not show as of that position, the
 *     reason
 */
public record CheckpointTag(
    String position, List<String> tagged, Map<String, String> inconsistentTables) {
  public static CheckpointTag create(Lake lake, PipelineSettings settings, String tag) {
    requireValid(tag);
    Table checkpoints = CheckpointTable.table(lake, settings.name()).orElse(null);
    CheckpointRows rows =
        checkpoints == null ? null : CheckpointRows.read(checkpoints, settings.name()).orElse(null);
    if (checkpoints == null || rows == null) {
      throw new FirnException.BadSettings(
          "There is no checkpoint to tag yet. Wait for the service's first, or without a service"
              + " make one with: firn sync");
    }
    Map<Table, Long> snapshots = new LinkedHashMap<>();
    // First, as a checkpoint's own snapshot is the soonest to expire.
    snapshots.put(checkpoints, checkpoints.currentSnapshot().snapshotId());
    Map<String, String> inconsistent = new TreeMap<>();
    Iterator<Optional<Table>> loaded =
        Overlap.map(rows.all(), entry -> load(lake, entry)).iterator();
    for (Checkpoint.TableEntry entry : rows.all()) {
      Table table = loaded.next().orElse(null);
      if (table == null) {
        inconsistent.put(
            entry.table(), "it had no rows in the lake at the checkpoint, and has no tag");
        continue;
      }
      snapshots.put(table, snapshotFor(table, entry.snapshotId().getAsLong(), settings.name()));
      if (entry.status() != TableState.Status.LIVE) {
        inconsistent.put(
            entry.table(),
            "it is " + entry.status().label() + ", so its tag shows it as of another time");
      }
    }
    List<String> tagged = snapshots.keySet().stream().skip(1).map(TableNames::of).toList();
    snapshots.forEach((table, id) -> requireUnused(table, tag, id));
    List<Map.Entry<Table, Long>> all = List.copyOf(snapshots.entrySet());
    Consumer<Map.Entry<Table, Long>> add =
        each -> add(each.getKey(), tag, each.getValue(), settings.name());
    add.accept(all.get(0));
    Overlap.forEach(all.subList(1, all.size()), add);
    return new CheckpointTag(rows.checkpoint().position().text(), tagged, inconsistent);
  }

  private static Optional<Table> load(Lake lake, Checkpoint.TableEntry entry) {
    if (entry.snapshotId().isEmpty()) {
      return Optional.empty();
    }
    try {
      return Optional.of(lake.catalog().loadTable(TableIdentifier.parse(entry.table())));
    } catch (NoSuchTableException dropped) {
      return Optional.empty();
    }
  }

  private static void add(Table table, String tag, long id, String pipeline) {
    SnapshotTags.commitWithRetries(
        table,
        latest -> {
          requireUnused(table, tag, snapshotFor(table, id, pipeline));
          return latest.ref(tag) != null
              ? latest
              : SnapshotTags.withTag(latest, tag, snapshotFor(table, id, pipeline)).build();
        });
  }

  /** Returns the tables that had the tag. */
  public static List<String> drop(Lake lake, PipelineSettings settings, String tag) {
    requireValid(tag);
    List<Table> tagged =
        Stream.concat(
                CheckpointTable.table(lake, settings.name()).stream(),
                TableHistories.withHistories(
                        lake, new LakeTableResolver(lake, settings).pipelineTables())
                    .stream()
                    .map(LakeTable::table))
            .filter(
                table ->
                    table.refs().containsKey(tag) && requireNonNull(table.refs().get(tag)).isTag())
            .toList();
    if (tagged.isEmpty()) {
      throw new FirnException.BadSettings("No table of the pipeline has the tag " + tag + ".");
    }
    Overlap.forEach(
        tagged,
        table ->
            SnapshotTags.commitWithRetries(
                table, latest -> TableMetadata.buildFrom(latest).removeRef(tag).build()));
    return tagged.stream()
        .map(TableNames::of)
        .filter(name -> !name.startsWith(LakeSettings.META_NAMESPACE + "."))
        .toList();
  }

  /**
   * If another engine has expired the snapshot of a table that has been idle since, the current one
   * is as good.
   */
  private static long snapshotFor(Table table, long id, String pipeline) {
    if (table.snapshot(id) != null) {
      return id;
    }
    TableMetadata metadata = ((HasTableOperations) table).operations().current();
    CommittedPosition committed = CommittedPosition.read(table.properties(), pipeline).orElse(null);
    if (committed == null || committed.snapshotId() != id || committed.isRolledBack(metadata)) {
      throw new FirnException.OutsideFailure(
          "The snapshot that %s had at the last checkpoint has expired. Wait for the service's next checkpoint, or without a service run firn sync, and tag again."
              .formatted(TableNames.of(table)));
    }
    return table.currentSnapshot().snapshotId();
  }

  private static void requireUnused(Table table, String tag, long id) {
    SnapshotRef taken = table.refs().get(tag);
    if (taken != null && (taken.snapshotId() != id || !taken.isTag())) {
      throw new FirnException.BadSettings(
          "%s has a tag or branch %s already, which was left as it is. Choose another name, or first run: firn tag --drop %2$s"
              .formatted(TableNames.of(table), tag));
    }
  }

  private static void requireValid(String tag) {
    if (!tag.matches("(?!\\d+$|main$|firn-)\\w[\\w.-]{0,127}")) {
      throw new FirnException.BadSettings(
          "A tag's name takes up to 128 letters, digits, dots, underscores and hyphens. It cannot"
              + " be a number or main, or start with firn-.");
    }
  }
}
