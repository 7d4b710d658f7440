package dev.firn.writer.distributed;

import dev.firn.catalog.failure.Failures;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.distributed.BucketAssignment.Subtask;
import dev.firn.writer.internal.merge.MetadataColumnWriter;
import dev.firn.writer.maintenance.Compaction;
import dev.firn.writer.maintenance.TableMaintenance.CompactionPolicy;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.WriterSettings;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Executor;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Table;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Merges the changes to one {@link BucketAssignment} of a table, and compacts its files. Not
 * thread-safe.
 */
public final class BucketWriter implements AutoCloseable {
  /** Each compaction that waits holds a bitmap for each of its files. */
  private static final int MAX_COMPACTIONS = 64;

  private static final Logger LOG = LoggerFactory.getLogger(BucketWriter.class);
  private static final CommitInfo CHANGES = new CommitInfo(CommitInfo.Kind.CHANGES, "", "");

  /**
   * How a writer's buckets are compacted.
   *
   * @param executor where the files are written
   */
  public record CompactionSettings(CompactionPolicy policy, Executor executor) {}

  private final BucketAssignment assignment;
  private final WriterSettings settings;
  private final BufferAllocator allocator;
  private final List<Compaction> compactions = new ArrayList<>();

  /** The files whose rewrites have failed. Some may have left the table since. */
  private final Set<String> failedFiles = new HashSet<>();

  private MergeWriter writer;
  private int schemaId;
  private boolean changed;

  /**
   * The table must already have the spec's columns and partitioning, and the job must have no
   * uncommitted results for this subtask's buckets.
   */
  public BucketWriter(
      Table table,
      TableSpec spec,
      Subtask subtask,
      BucketAssignment.Job job,
      WriterSettings settings,
      BufferAllocator allocator) {
    this.assignment = new BucketAssignment(table, subtask, job);
    this.settings = settings;
    this.allocator = allocator;
    this.writer = new MergeWriter(table, spec, settings, allocator, assignment);
    this.schemaId = table.schema().schemaId();
  }

  /** More than the sequence number of any row that a table has had. */
  public static long nextSequence(Table table) {
    return MetadataColumnWriter.nextSequence(((HasTableOperations) table).operations().current());
  }

  /** The schema that it writes. */
  public int schemaId() {
    return schemaId;
  }

  /** Whether the table was seen with a later schema, under which alone it can be compacted. */
  public boolean hasOutdatedSchema() {
    return assignment.base().currentSchemaId() != schemaId;
  }

  /**
   * Finishes the changes under the present spec. The caller then loads the table, and passes it to
   * {@link #reopen}.
   */
  public void closeForNewSpec() {
    finishChanges();
    close();
  }

  /** Continues under a spec that the table has been extended to. */
  public void reopen(Table table, TableSpec spec) {
    assignment.moveTo(table);
    schemaId = table.schema().schemaId();
    writer = new MergeWriter(table, spec, settings, allocator, assignment);
  }

  /** Adds rows that {@link BatchShuffler} has split off. */
  public void apply(InputStream rows) throws IOException {
    ChangeBatch batch = writer.newBatch();
    try {
      BatchShuffler.read(rows, writer.pendingCommit().layout(), batch, allocator);
    } catch (IOException | RuntimeException e) {
      batch.close();
      throw e;
    }
    changed = true;
    writer.apply(batch);
  }

  public void truncate(ChangeOrigin origin) {
    changed = true;
    writer.truncate(origin);
  }

  public long bufferedBytes() {
    return writer.bufferedBytes();
  }

  public void spill() {
    writer.spill();
  }

  /**
   * Writes the files of all changes so far, and returns the results for {@link
   * WriteResultCommitter}.
   */
  public List<String> prepare(Optional<CompactionSettings> options) {
    boolean busy = changed || assignment.hasPending();
    if (!changed && busy) {
      writer.pendingCommit().reload();
    }
    // The committer takes compactions only before a writer's changes.
    if (writer.maintenance().isReady() && !assignment.hasUnsentChanges()) {
      busy |= collectCompactions();
    }
    finishChanges();
    List<String> results = assignment.takeResults();
    if ((collectCompactions() || busy) && options.isPresent()) {
      startCompactions(options.get());
    }
    return results;
  }

  @Override
  public void close() {
    try {
      compactions.forEach(Compaction::close);
      compactions.clear();
    } finally {
      writer.close();
    }
  }

  private void finishChanges() {
    if (changed) {
      writer.commit(CHANGES);
      changed = false;
    }
  }

  private boolean collectCompactions() {
    boolean any = false;
    for (Compaction compaction : compactions.stream().filter(Compaction::hasRun).toList()) {
      compactions.remove(compaction);
      try (compaction) {
        any |= writer.maintenance().commit(compaction);
      } catch (Compaction.FailedException e) {
        failedFiles.addAll(e.files());
        LOG.warn(
            "Could not compact {}, which is as it was: {}.",
            assignment.name(),
            Failures.describe(e));
      }
    }
    return any;
  }

  /** Failed files get compactions of their own, where they keep no others from their turn. */
  private void startCompactions(CompactionSettings options) {
    boolean noneOpen = compactions.isEmpty();
    startCompactionsWithout(failedFiles, options);
    if (!failedFiles.isEmpty()) {
      int started = compactions.size();
      startCompactionsWithout(Set.of(), options);
      if (noneOpen && compactions.size() == started && started < MAX_COMPACTIONS) {
        failedFiles.clear();
      }
    }
  }

  private void startCompactionsWithout(Set<String> leftOut, CompactionSettings options) {
    while (compactions.size() < MAX_COMPACTIONS) {
      Compaction compaction =
          writer.maintenance().nextCompaction(options.policy, Long.MAX_VALUE, leftOut).orElse(null);
      if (compaction == null) {
        return;
      }
      compactions.add(compaction);
      options.executor.execute(compaction);
    }
  }
}
