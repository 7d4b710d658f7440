package dev.firn.engine.internal.run;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.internal.Concurrently;
import dev.firn.catalog.internal.Tags;
import dev.firn.engine.internal.plan.LakeTable;
import dev.firn.engine.internal.plan.TableState;
import dev.firn.feed.internal.Cursors;
import dev.firn.feed.internal.FirnColumns;
import dev.firn.writer.internal.Commit;
import dev.firn.writer.internal.Compaction;
import dev.firn.writer.internal.MergeWriter;
import dev.firn.writer.internal.TableShape;
import dev.firn.writer.internal.Upkeep;
import java.util.List;
import java.util.Set;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.SnapshotRef;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.util.PropertyUtil;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Removes what a table had before a column became excluded or masked: its earlier snapshots,
 * metadata files and key index. The copy that hides the column marks the table, so a crash only
 * delays this.
 */
final class Purge {
  private static final Logger LOG = LoggerFactory.getLogger(Purge.class);

  private Purge() {}

  static void ifPending(Resources resources, LakeTable target) {
    Table table = target.table();
    if (!table.properties().containsKey(TableShape.PURGE_PENDING)) {
      return;
    }
    if (!PropertyUtil.propertyAsBoolean(table.properties(), TableProperties.GC_ENABLED, true)) {
      LOG.warn(
          "Earlier snapshots of {} hold values that are now excluded or masked, and stay as long as"
              + " gc.enabled is false.",
          target.name());
      return;
    }
    // One more snapshot leaves out the manifests that list the replaced files, with their bounds.
    try (MergeWriter writer = resources.writer(table, TableShape.of(table, List.of()))) {
      String state = TableState.of(table, resources.settings().name()).toJson();
      if (FirnColumns.isEventLog(table.schema()) && !rewrite(writer.upkeep(), resources)) {
        return;
      }
      writer.commit(new Commit(Commit.Kind.CHANGES, writer.position().orElseThrow(), state));
    }
    // Consumers lose their place, and are told so at their next read.
    Tags.update(
        table,
        latest -> {
          TableMetadata.Builder builder = TableMetadata.buildFrom(latest);
          Cursors.held(latest)
              .keySet()
              .forEach(consumer -> builder.removeRef(Cursors.TAG + consumer));
          return builder.build();
        });
    table
        .expireSnapshots()
        .expireOlderThan(Long.MAX_VALUE)
        .retainLast(1)
        .cleanExpiredMetadata(true)
        .commit();
    ((HasTableOperations) table)
        .operations()
        .refresh()
        .previousFiles()
        .forEach(old -> table.io().deleteFile(old.file()));
    MergeWriter.deleteIndex(table, resources.settings().cacheFolder());
    table.updateProperties().remove(TableShape.PURGE_PENDING).commit();
    LOG.info(
        "Removed the earlier snapshots of {}, which held values that are now excluded or masked.",
        target.name());
    if (!Set.of(SnapshotRef.MAIN_BRANCH, TableShape.Versioning.BRANCH)
        .containsAll(table.refs().keySet())) {
      LOG.warn(
          "Tags or branches of {} still hold those values. Drop them, and expire their snapshots.",
          target.name());
    }
  }

  /**
   * A copy only adds to a table of events, whose files still have the column that the schema has
   * lost. Returns false if it was cut short, to go on in the next run.
   */
  private static boolean rewrite(Upkeep upkeep, Resources resources) {
    Upkeep.Policy policy = resources.settings().maintenance().policy(Upkeep.Effort.EVERYTHING);
    while (!resources.control().isCutShort() && !resources.control().isOutOfTime()) {
      try (Compaction compaction = upkeep.nextCompaction(policy, Long.MAX_VALUE).orElse(null)) {
        if (compaction == null) {
          return true;
        }
        compaction.run();
        upkeep.commit(compaction);
      } catch (Compaction.Failed e) {
        throw Concurrently.unchecked(requireNonNull(e.getCause()));
      }
    }
    return false;
  }
}
