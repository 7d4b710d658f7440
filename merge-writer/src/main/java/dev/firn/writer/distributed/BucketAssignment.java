package dev.firn.writer.distributed;

import dev.firn.catalog.table.TableNames;
import dev.firn.writer.internal.commit.CommitTarget;
import dev.firn.writer.internal.commit.DeletedKeysBranch;
import dev.firn.writer.internal.commit.MergeResult;
import dev.firn.writer.internal.commit.TableCommitter;
import dev.firn.writer.internal.files.DeleteFileWriter;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.MergeStats;
import dev.firn.writer.internal.files.UncommittedFiles;
import dev.firn.writer.internal.merge.DeletedKeys;
import dev.firn.writer.internal.merge.MetadataColumnWriter;
import dev.firn.writer.internal.merge.RowLocator;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;

/**
 * The buckets of a table that one of several writers owns. It commits nothing, but keeps each
 * commit that it is given as a {@link WriteResult} for the job's {@link WriteResultCommitter}.
 *
 * <p>A checkpoint may take long to complete, or never do, and the next changes must still find the
 * rows of the last. So the writer continues as if all its results were committed. That stays true
 * for as long as the table takes only this job's commits, exactly as they were prepared. After any
 * other commit the files are read again, and the uncommitted results are applied to them just as
 * the committer will apply them.
 */
public final class BucketAssignment implements CommitTarget {
  /** One of a job's writers, and how many there are. */
  public record Subtask(int index, int count) {
    public boolean ownsSlot(int slot) {
      return slot % count == index;
    }
  }

  /** The job that the writer is part of. */
  public interface Job {
    /** What {@link WriteResultCommitter} is given. */
    String id();

    /**
     * The last checkpoint that a table has of this job. Throws if the job may no longer write to
     * it.
     */
    long lastCommittedCheckpoint(TableMetadata table);

    /** The earliest checkpoint that the current changes can be part of. */
    long currentCheckpoint();

    /** The sequence number for rows of that checkpoint, which is the same for all writers. */
    long rowSequenceNumber();
  }

  /**
   * @param checkpoint the earliest checkpoint that it can be part of
   */
  private record SentResult(WriteResult result, long checkpoint) {}

  private final String name;
  private final Subtask subtask;
  private final Job job;
  private final List<SentResult> sent = new ArrayList<>();
  private final List<WriteResult> unsent = new ArrayList<>();
  private TableOperations operations;
  private TableMetadata base;
  private Set<String> deletedKeyFiles = Set.of();

  BucketAssignment(Table table, Subtask subtask, Job job) {
    this.name = TableNames.of(table);
    this.subtask = subtask;
    this.job = job;
    this.operations = ((HasTableOperations) table).operations();
    this.base = operations.current();
  }

  /** Goes on with a later load of the table. */
  void moveTo(Table table) {
    operations = ((HasTableOperations) table).operations();
    advanceTo(operations.current());
  }

  /** What was prepared since the last call. */
  List<String> takeResults() {
    List<String> texts =
        unsent.stream().map(result -> WriteResultJson.write(result, base)).toList();
    unsent.forEach(result -> sent.add(new SentResult(result, job.currentCheckpoint())));
    unsent.clear();
    return texts;
  }

  boolean hasPending() {
    return pending().findAny().isPresent();
  }

  boolean hasUnsentChanges() {
    return unsent.stream().anyMatch(result -> !result.isCompaction());
  }

  @Override
  public String name() {
    return name;
  }

  @Override
  public TableMetadata base() {
    return base;
  }

  @Override
  public Map<String, String> properties() {
    Map<String, String> properties = new HashMap<>(base.properties());
    pending().forEach(result -> properties.putAll(result.counters()));
    return properties;
  }

  @Override
  public boolean reload() {
    long head = TableCommitter.currentSnapshotId(base);
    advanceTo(operations.refresh());
    Snapshot snapshot = base.currentSnapshot();
    while (snapshot != null && snapshot.snapshotId() != head) {
      Map<String, String> summary = snapshot.summary();
      Long parent = snapshot.parentId();
      if (parent == null
          || !job.id().equals(summary.get(WriteResultCommitter.JOB_SUMMARY_KEY))
          || summary.containsKey(MergeStats.RESOLVED_AGAIN)) {
        return true;
      }
      if (parent == head) {
        return false;
      }
      snapshot = base.snapshot(parent);
    }
    return snapshot == null;
  }

  @Override
  public long nextSequence() {
    return job.rowSequenceNumber();
  }

  @Override
  public void loadFiles(
      Table table, MergeContext work, RowLocator locator, @Nullable DeletedKeys deletedKeys) {
    TableBuckets buckets = new TableBuckets(base, work.layout().tableSpec().key());
    List<NestedField> key = work.layout().keyEncoder().fields();
    work.files().read(table, key, file -> subtask.ownsSlot(buckets.slotOf(file)));
    pending().forEach(result -> result.applyTo(work, locator, deletedKeys, base));
    // This writes delete files only if a result had to be resolved again. They are needed until the
    // next read, and are orphans after that.
    MergeContext apart = work.writingTo(new UncommittedFiles(operations, base));
    work.files().markCommitted(DeleteFileWriter.write(apart, base), base.lastSequenceNumber() + 1);
    if (deletedKeys != null) {
      deletedKeys.markShared();
      deletedKeyFiles = DeletedKeysBranch.locations(deletedKeys.files());
    }
  }

  @Override
  public boolean needsRemovedKeys() {
    return true;
  }

  @Override
  public boolean commit(MergeResult merged, CommitInfo commit) {
    NestedField rescued = merged.context().layout().schema().findField(TableSpec.RESCUED);
    if (rescued != null && !rescued.equals(base.schema().findField(TableSpec.RESCUED))) {
      throw new IllegalStateException(
          "Only a commit may give out the ids of " + name + "'s fields");
    }
    Map<String, String> counters = new HashMap<>(commit.properties());
    counters.keySet().retainAll(MetadataColumnWriter.COUNTERS);
    unsent.add(
        WriteResult.of(subtask, merged, commit.with(commit.summary(), counters), deletedKeyFiles));
    deletedKeyFiles = DeletedKeysBranch.locations(merged.deletedKeyFiles());
    return true;
  }

  @Override
  public boolean commitRewrite(
      MergeContext work, Map<String, DeleteFile> deletes, Map<String, String> summary) {
    unsent.add(
        WriteResult.of(
            subtask, new MergeResult(work, deletes, false, null, List.of()), null, Set.of()));
    return true;
  }

  /** The files of results that were handed over belong to the committer, so nothing is deleted. */
  @Override
  public void close() {}

  private void advanceTo(TableMetadata table) {
    long committed = job.lastCommittedCheckpoint(table);
    base = table;
    sent.removeIf(each -> each.checkpoint <= committed);
  }

  private Stream<WriteResult> pending() {
    return Stream.concat(sent.stream().map(SentResult::result), unsent.stream());
  }
}
