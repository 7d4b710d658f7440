package dev.firn.engine.internal.copy;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.Lake;
import dev.firn.catalog.concurrent.ParallelTasks;
import dev.firn.catalog.table.ConsumerCursors;
import dev.firn.catalog.table.FirnColumns;
import dev.firn.catalog.table.FormerColumns;
import dev.firn.catalog.table.SnapshotTags;
import dev.firn.catalog.table.ThinnedHistory;
import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.internal.history.TableHistories;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.TablePlan;
import dev.firn.source.config.DeadLetterNaming;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.maintenance.Compaction;
import dev.firn.writer.maintenance.RetiredSnapshots;
import dev.firn.writer.maintenance.StatisticsPurge;
import dev.firn.writer.maintenance.TableMaintenance;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.iceberg.ExpireSnapshots;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotRef;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.io.SupportsPrefixOperations;
import org.apache.iceberg.util.PropertyUtil;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Removes what a table had before a column became excluded or masked: its earlier snapshots,
 * metadata files and indexes of keys. The copy that hides the column marks the table, so a crash
 * only delays this.
 */
public final class HiddenValuePurger {
  private static final Logger LOG = LoggerFactory.getLogger(HiddenValuePurger.class);

  private HiddenValuePurger() {}

  /** If the plan has to purge hidden values and could not remove them all, says why. */
  public static Optional<String> findObstacle(PipelineContext context, TablePlan plan) {
    if (!plan.purges()) {
      return Optional.empty();
    }
    Optional<LakeTable> history = TableHistories.load(context.lake(), plan.target());
    if (history.isPresent()
        && plan instanceof TablePlan.Copy copy
        && TableHistories.mayHaveWithheldRows(plan.target(), copy.mapping().source())) {
      return Optional.of(
          "Its history %s may have rows that the source now withholds. Drop that table first, with its files"
              .formatted(history.get().name()));
    }
    return Stream.concat(Stream.of(plan.target()), history.stream())
        .flatMap(
            table ->
                findObstacle(
                    context,
                    table.table(),
                    table.equals(plan.target())
                        ? "Its earlier snapshots"
                        : "The earlier snapshots of " + table.name())
                    .stream())
        .findFirst();
  }

  private static Optional<String> findObstacle(
      PipelineContext context, Table table, String subject) {
    String cause = subject + " have values that are now to be hidden, and ";
    if (!allowsDeletes(table)) {
      return Optional.of(
          cause
              + "they cannot be removed while gc.enabled is false. Set that property to true"
              + " first");
    }
    TableIdentifier deadLetters = DeadLetterNaming.id(context.settings().name());
    if (hasRecordBytes(context.lake(), deadLetters)) {
      return Optional.of(
          cause
              + "so may the events in %s. Drop that table first, with its files"
                  .formatted(deadLetters));
    }
    List<String> refs = userRefs(table);
    return refs.isEmpty()
        ? Optional.empty()
        : Optional.of(
            cause
                + "the tags or branches %s would keep them. Drop those first, a tag of Firn's with: firn tag --drop NAME"
                    .formatted(String.join(", ", refs)));
  }

  /** Whether a table is marked for a purge, and {@link #purge} would get on with it. */
  public static boolean isDue(PipelineContext context, LakeTable target) {
    Table table = target.table();
    if (!table.properties().containsKey(TableSpec.PURGE_PENDING)) {
      return false;
    }
    if (!allowsDeletes(table)) {
      LOG.warn(
          "Earlier snapshots of {} hold values that are now excluded or masked, and stay as long as"
              + " gc.enabled is false.",
          target.name());
      return false;
    }
    return !(FirnColumns.isEventLog(table.schema()) && context.control().isOutOfTime());
  }

  /** Purges a table for which that {@link #isDue}. No copy of the table may be under way. */
  public static void purge(PipelineContext context, LakeTable target) {
    // The history goes first, as only the table is marked.
    Optional<LakeTable> history = TableHistories.catchUp(context, target);
    history.ifPresent(each -> purgeSnapshots(context, each));
    purgeSnapshots(context, target);
    history.ifPresent(each -> TableHistories.record(context, target, each));
  }

  private static void purgeSnapshots(PipelineContext context, LakeTable target) {
    Table table = target.table();
    // One more snapshot leaves out the manifests that list the replaced files, with their bounds.
    try (MergeWriter writer = context.openWriter(table, TableSpec.of(table, List.of()))) {
      String state = target.state().toJson();
      if (FirnColumns.isEventLog(table.schema())
          && !rewriteAllFiles(writer.maintenance(), context)) {
        return;
      }
      writer.commit(
          new CommitInfo(CommitInfo.Kind.CHANGES, writer.position().orElseThrow(), state));
    }
    // Thinned snapshots are no longer in the table, so its expiry would not find their files.
    RetiredSnapshots.deleteAllFiles(
        ((HasTableOperations) table).operations().refresh(), table.io());
    StatisticsPurge.run(table);
    // Feed consumers lose their cursors, and are told so at their next read.
    SnapshotTags.commitWithRetries(
        table,
        latest -> {
          TableMetadata.Builder builder = TableMetadata.buildFrom(latest);
          ConsumerCursors.retainedSnapshots(latest)
              .keySet()
              .forEach(consumer -> builder.removeRef(ConsumerCursors.TAG_PREFIX + consumer));
          latest.refs().keySet().stream()
              .filter(name -> name.startsWith(ThinnedHistory.CUT_TAG_PREFIX))
              .forEach(builder::removeRef);
          // Any gap lasts until the expiry below, so its tag moves to where it keeps nothing.
          if (latest.properties().containsKey(ThinnedHistory.PROPERTY)
              || latest.ref(ThinnedHistory.GAP_TAG) != null) {
            builder.setRef(
                ThinnedHistory.GAP_TAG,
                SnapshotRef.tagBuilder(latest.currentSnapshot().snapshotId())
                    .maxRefAgeMs(Long.MAX_VALUE)
                    .build());
          }
          return builder
              .removeProperties(Set.of(RetiredSnapshots.PROPERTY, ThinnedHistory.PROPERTY))
              .build();
        });
    // By id, as a retention that is set on the main branch overrides any age or count.
    ExpireSnapshots expiry = table.expireSnapshots();
    List<Long> kept = table.refs().values().stream().map(SnapshotRef::snapshotId).toList();
    for (Snapshot snapshot : table.snapshots()) {
      if (!kept.contains(snapshot.snapshotId())) {
        expiry.expireSnapshotId(snapshot.snapshotId());
      }
    }
    expiry.commit();
    if (table.refs().containsKey(ThinnedHistory.GAP_TAG)) {
      table.manageSnapshots().removeTag(ThinnedHistory.GAP_TAG).commit();
    }
    // Earlier schemas go too, since a column's default may be a hidden value.
    table.expireSnapshots().cleanExpiredMetadata(true).commit();
    ((HasTableOperations) table)
        .operations()
        .refresh()
        .previousFiles()
        .forEach(old -> table.io().deleteFile(old.file()));
    removeLeftovers(context, target);
    table
        .updateProperties()
        .remove(TableSpec.PURGE_PENDING)
        .remove(TableSpec.RECORD_INDEX)
        .remove(FormerColumns.PROPERTY)
        .commit();
    LOG.info(
        "Removed the earlier snapshots of {}, which held values that are now excluded or masked.",
        target.name());
    warnOfWhatMayStay(target);
  }

  private static void warnOfWhatMayStay(LakeTable target) {
    Table table = target.table();
    if (!(table.io() instanceof SupportsPrefixOperations storage
        && storage.listPrefix(table.location() + "/metadata/").iterator().hasNext())) {
      LOG.warn(
          "The storage of {} cannot be listed, so files with those values may stay until the"
              + " catalog removes the files that no snapshot has.",
          target.name());
    }
    if (!userRefs(table).isEmpty()) {
      LOG.warn(
          "Tags or branches of {} still hold those values. Drop them, and expire their snapshots.",
          target.name());
    }
  }

  /**
   * Removes the indexes of keys, and the files of commits and copies that failed or were killed.
   */
  public static void removeLeftovers(PipelineContext context, LakeTable target) {
    Table table = target.table();
    MergeWriter.deleteIndex(table, context.settings().cacheFolder());
    // Another pipeline may be about to commit its files.
    if (!context.rule(target.source()).shared() && allowsDeletes(table)) {
      try (MergeWriter writer = context.openWriter(table, TableSpec.of(table, List.of()))) {
        writer.maintenance().removeAllOrphans();
      }
    }
  }

  private static boolean allowsDeletes(Table table) {
    return PropertyUtil.propertyAsBoolean(table.properties(), TableProperties.GC_ENABLED, true);
  }

  private static List<String> userRefs(Table table) {
    return table.refs().keySet().stream()
        .filter(name -> !name.equals(SnapshotRef.MAIN_BRANCH) && !name.startsWith("firn-"))
        .sorted()
        .toList();
  }

  /**
   * Rewrites every file of an append table. A copy only adds rows to it, so its old files still
   * hold the hidden column. Returns false if the session ended first; the next one goes on.
   */
  private static boolean rewriteAllFiles(
      TableMaintenance tableMaintenance, PipelineContext context) {
    try {
      return ForegroundCompaction.run(
          context, tableMaintenance, TableMaintenance.Effort.EVERYTHING);
    } catch (Compaction.FailedException e) {
      throw ParallelTasks.unchecked(requireNonNull(e.getCause()));
    }
  }

  private static boolean hasRecordBytes(Lake lake, TableIdentifier deadLetters) {
    if (!lake.catalog().tableExists(deadLetters)) {
      return false;
    }
    try (CloseableIterable<FileScanTask> files =
        lake.catalog()
            .loadTable(deadLetters)
            .newScan()
            .filter(Expressions.notNull(DeadLetterNaming.RECORD_COLUMN))
            .planFiles()) {
      return files.iterator().hasNext();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
