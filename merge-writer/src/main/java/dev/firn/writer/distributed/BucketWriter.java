package dev.firn.writer.distributed;

import dev.firn.catalog.failure.Failures;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.internal.merge.MetadataColumnWriter;
import dev.firn.writer.maintenance.Compaction;
import dev.firn.writer.maintenance.TableMaintenance;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import java.io.IOException;
import java.io.InputStream;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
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
   * How a share is compacted.
   *
   * @param executor where the files are written
   */
  public record CompactionSettings(TableMaintenance.CompactionPolicy policy, Executor executor) {}

  private final BucketAssignment assignment;
  private final MergeWriter.Settings settings;
  private final BufferAllocator allocator;
  private final Map<Compaction, AtomicBoolean> compactions = new LinkedHashMap<>();
  private MergeWriter writer;
  private int schemaId;
  private boolean changed;

  /**
   * Takes a table that has the shape, and to which the job has nothing more to commit for this
   * seat.
   */
  public BucketWriter(
      Table table,
      TableSpec shape,
      BucketAssignment.Subtask seat,
      BucketAssignment.Job job,
      MergeWriter.Settings settings,
      BufferAllocator allocator) {
    this.assignment = new BucketAssignment(table, seat, job);
    this.settings = settings;
    this.allocator = allocator;
    this.writer = new MergeWriter(table, shape, settings, allocator, assignment);
    this.schemaId = table.schema().schemaId();
  }

  /** More than the number of any row that a table has had. */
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

  /** Ends the present shape. The table is then to be loaded, and given to {@link #reopen}. */
  public void closeForNewSpec() {
    finishChanges();
    close();
  }

  /** Goes on in a shape that the table has grown to. */
  public void reopen(Table table, TableSpec shape) {
    assignment.moveTo(table);
    schemaId = table.schema().schemaId();
    writer = new MergeWriter(table, shape, settings, allocator, assignment);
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
   * Writes the files of all changes so far, and returns what there is for {@link
   * WriteResultCommitter}.
   */
  public List<String> prepare(Optional<CompactionSettings> compacting) {
    boolean busy = changed || assignment.hasPending();
    if (!changed && busy) {
      writer.pendingCommit().reload();
    }
    // The committer takes compactions only before a writer's changes.
    if (writer.maintenance().isReady() && !assignment.hasUnsentChanges()) {
      busy |= collectCompactions();
    }
    finishChanges();
    List<String> prepared = assignment.takeResults();
    if ((collectCompactions() || busy) && compacting.isPresent()) {
      startCompactions(compacting.get());
    }
    return prepared;
  }

  @Override
  public void close() {
    try {
      compactions.keySet().forEach(Compaction::close);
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
    for (Compaction compaction :
        compactions.entrySet().stream()
            .filter(each -> each.getValue().get())
            .map(Map.Entry::getKey)
            .toList()) {
      compactions.remove(compaction);
      try (compaction) {
        any |= writer.maintenance().commit(compaction);
      } catch (Compaction.FailedException e) {
        LOG.warn(
            "Could not compact {}, which is as it was: {}.",
            assignment.name(),
            Failures.describe(e));
      }
    }
    return any;
  }

  private void startCompactions(CompactionSettings compacting) {
    while (compactions.size() < MAX_COMPACTIONS) {
      Compaction compaction =
          writer.maintenance().nextCompaction(compacting.policy, Long.MAX_VALUE).orElse(null);
      if (compaction == null) {
        return;
      }
      AtomicBoolean written = new AtomicBoolean();
      compactions.put(compaction, written);
      compacting.executor.execute(
          () -> {
            compaction.run();
            written.set(true);
          });
    }
  }
}
