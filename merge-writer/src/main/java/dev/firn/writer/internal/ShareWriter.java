package dev.firn.writer.internal;

import dev.firn.catalog.internal.Failures;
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

/** Merges the changes to one {@link Share} of a table, and compacts its files. Not thread-safe. */
public final class ShareWriter implements AutoCloseable {
  /** Each compaction that waits holds a bitmap for each of its files. */
  private static final int MOST_COMPACTIONS = 64;

  private static final Logger LOG = LoggerFactory.getLogger(ShareWriter.class);
  private static final Commit CHANGES = new Commit(Commit.Kind.CHANGES, "", "");

  /**
   * How a share is compacted.
   *
   * @param threads where the files are written
   */
  public record Compacting(Upkeep.Policy policy, Executor threads) {}

  private final Share share;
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
  public ShareWriter(
      Table table,
      TableShape shape,
      Share.Seat seat,
      Share.Job job,
      MergeWriter.Settings settings,
      BufferAllocator allocator) {
    this.share = new Share(table, seat, job);
    this.settings = settings;
    this.allocator = allocator;
    this.writer = new MergeWriter(table, shape, settings, allocator, share);
    this.schemaId = table.schema().schemaId();
  }

  /** More than the number of any row that a table has had. */
  public static long nextSequence(Table table) {
    return Stamps.nextSequence(((HasTableOperations) table).operations().current());
  }

  /** The schema that it writes. */
  public int schemaId() {
    return schemaId;
  }

  /** Whether the table was seen with a later schema, under which alone it can be compacted. */
  public boolean isOutdated() {
    return share.base().currentSchemaId() != schemaId;
  }

  /** Ends the present shape. The table is then to be loaded, and given to {@link #reshape}. */
  public void endShape() {
    seal();
    close();
  }

  /** Goes on in a shape that the table has grown to. */
  public void reshape(Table table, TableShape shape) {
    share.moveTo(table);
    schemaId = table.schema().schemaId();
    writer = new MergeWriter(table, shape, settings, allocator, share);
  }

  /** Adds rows that {@link Shuffle} has split off. */
  public void apply(InputStream rows) throws IOException {
    ChangeBatch batch = writer.newBatch();
    try {
      Shuffle.read(rows, writer.openCommit().layout(), batch, allocator);
    } catch (IOException | RuntimeException e) {
      batch.close();
      throw e;
    }
    changed = true;
    writer.apply(batch);
  }

  public void truncate(Origin origin) {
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
   * Writes the files of all changes so far, and returns what there is for {@link ShareCommitter}.
   */
  public List<String> prepare(Optional<Compacting> compacting) {
    boolean busy = changed || share.hasPending();
    if (!changed && busy) {
      writer.openCommit().reload();
    }
    // The committer takes compactions only before a writer's changes.
    if (writer.upkeep().isReady() && !share.hasUnsentChanges()) {
      busy |= takeCompacted();
    }
    seal();
    List<String> prepared = share.send();
    if ((takeCompacted() || busy) && compacting.isPresent()) {
      plan(compacting.get());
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

  private void seal() {
    if (changed) {
      writer.commit(CHANGES);
      changed = false;
    }
  }

  private boolean takeCompacted() {
    boolean any = false;
    for (Compaction compaction :
        compactions.entrySet().stream()
            .filter(each -> each.getValue().get())
            .map(Map.Entry::getKey)
            .toList()) {
      compactions.remove(compaction);
      try (compaction) {
        any |= writer.upkeep().commit(compaction);
      } catch (Compaction.Failed e) {
        LOG.warn(
            "Could not compact {}, which is as it was: {}.", share.name(), Failures.describe(e));
      }
    }
    return any;
  }

  private void plan(Compacting compacting) {
    while (compactions.size() < MOST_COMPACTIONS) {
      Compaction compaction =
          writer.upkeep().nextCompaction(compacting.policy, Long.MAX_VALUE).orElse(null);
      if (compaction == null) {
        return;
      }
      AtomicBoolean written = new AtomicBoolean();
      compactions.put(compaction, written);
      compacting.threads.execute(
          () -> {
            compaction.run();
            written.set(true);
          });
    }
  }
}
