package dev.firn.writer.distributed;

import dev.firn.writer.MergeWriter;
import dev.firn.writer.distributed.BucketAssignment.Subtask;
import dev.firn.writer.internal.commit.FileReplacement;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.MergeStats;
import dev.firn.writer.internal.files.UncommittedFiles;
import dev.firn.writer.maintenance.TableMaintenance;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.WriterSettings;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BinaryOperator;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.io.FileIO;

/**
 * Commits the results of a table's {@link BucketWriter}s for one checkpoint: their compactions in
 * one snapshot, and then their changes in another. After any exception, close it. The same results
 * can then be given to a new one, unless the changes were committed.
 */
public final class WriteResultCommitter implements AutoCloseable {
  /** In a snapshot's summary: the job whose writers prepared it. */
  static final String JOB_SUMMARY_KEY = "firn.job";

  private static final BinaryOperator<String> GREATER =
      BinaryOperator.maxBy(Comparator.comparing(Long::valueOf));
  private static final BinaryOperator<String> LATER =
      BinaryOperator.maxBy(Comparator.comparing(Instant::parse));

  private final MergeWriter writer;
  private final FileIO io;

  /** The table must already have the spec's columns and partitioning. */
  public WriteResultCommitter(
      Table table, TableSpec spec, WriterSettings settings, BufferAllocator allocator) {
    this.writer = MergeWriter.open(table, spec, settings, allocator);
    this.io = table.io();
  }

  /** The table as it was last loaded or committed. */
  public TableMetadata table() {
    return writer.committer().base();
  }

  /** Whether any of the results is not a compaction. */
  public boolean hasChanges(List<String> results) {
    return !read(results).stream().allMatch(WriteResult::isCompaction);
  }

  /** A file that was prepared and is no longer there, as when it was taken for an orphan. */
  public Optional<String> missingFile(List<String> results) {
    return read(results).stream()
        .flatMap(each -> each.files().locations())
        .filter(file -> !io.newInputFile(file).exists())
        .findAny();
  }

  /**
   * Commits one checkpoint.
   *
   * @param results each writer's in the order that it made them
   * @param commit for the changes, if there are any
   */
  public void commit(String job, List<String> results, CommitInfo commit) {
    List<WriteResult> rewrites = new ArrayList<>();
    List<WriteResult> changes = new ArrayList<>();
    Set<Subtask> changed = new HashSet<>();
    Map<String, String> summary = new HashMap<>(commit.summary());
    summary.put(JOB_SUMMARY_KEY, job);
    Map<String, String> labels = Map.copyOf(summary);
    for (WriteResult each : read(results)) {
      if (!each.isCompaction()) {
        changed.add(each.subtask());
        changes.add(each);
      } else if (changed.contains(each.subtask())) {
        // Only after a checkpoint that failed. It builds on changes that would come after it.
        summary.put(MergeStats.RESOLVED_AGAIN, "true");
      } else {
        rewrites.add(each);
      }
    }
    if (!rewrites.isEmpty() && !commitRewrites(rewrites, labels)) {
      summary.put(MergeStats.RESOLVED_AGAIN, "true");
    }
    if (!changes.isEmpty()) {
      commitChanges(changes, commit, summary);
    }
  }

  public TableMaintenance maintenance() {
    return writer.maintenance();
  }

  @Override
  public void close() {
    writer.close();
  }

  /** Returns whether all of them were still valid. */
  private boolean commitRewrites(List<WriteResult> rewrites, Map<String, String> labels) {
    AtomicInteger fitting = new AtomicInteger();
    FileReplacement all =
        new FileReplacement() {
          @Override
          public boolean applyTo(MergeContext work) {
            fitting.set(0);
            for (WriteResult rewrite : rewrites) {
              if (rewrite.isStillValid(work)) {
                rewrite.addTo(work.files(), true);
                fitting.incrementAndGet();
              }
            }
            return fitting.get() > 0;
          }

          @Override
          public Map<String, String> summary() {
            return labels;
          }
        };
    writer.pendingCommit().commit(all);
    return fitting.get() == rewrites.size();
  }

  private void commitChanges(
      List<WriteResult> changes, CommitInfo commit, Map<String, String> summary) {
    Map<String, String> properties = new HashMap<>(commit.properties());
    for (WriteResult each : changes) {
      each.counters().forEach((key, value) -> properties.merge(key, value, GREATER));
      each.summary().forEach((key, value) -> summary.merge(key, value, combinerOf(key)));
    }
    writer.pendingCommit().addPrepared(changes);
    writer.commit(commit.with(summary, properties));
    UncommittedFiles.delete(
        io,
        changes.stream()
            .flatMap(each -> each.files().removedKeys().stream())
            .map(DataFile::location)
            .toList());
  }

  /** Counts of late changes add up. The other entry of a result's summary is the source's time. */
  private static BinaryOperator<String> combinerOf(String key) {
    return key.equals(MergeStats.LATE_CHANGES)
        ? (left, right) -> Long.toString(Long.parseLong(left) + Long.parseLong(right))
        : LATER;
  }

  private List<WriteResult> read(List<String> results) {
    return results.stream().map(text -> WriteResultJson.read(text, table())).toList();
  }
}
