package dev.firn.writer.internal;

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
 * Commits what the writers of a table's shares have prepared for one checkpoint: their compactions
 * in one snapshot, and then their changes in another. After any exception, close it; the same can
 * then be given to a new one, unless the changes have landed.
 */
public final class ShareCommitter implements AutoCloseable {
  /** In a snapshot's summary: the job whose writers prepared it. */
  static final String JOB = "firn.job";

  private static final BinaryOperator<String> GREATER =
      BinaryOperator.maxBy(Comparator.comparing(Long::valueOf));
  private static final BinaryOperator<String> LATER =
      BinaryOperator.maxBy(Comparator.comparing(Instant::parse));
  private static final BinaryOperator<String> SUM =
      (left, right) -> Long.toString(Long.parseLong(left) + Long.parseLong(right));

  private final MergeWriter writer;
  private final FileIO io;

  /** Takes a table that has the shape. */
  public ShareCommitter(
      Table table, TableShape shape, MergeWriter.Settings settings, BufferAllocator allocator) {
    this.writer = MergeWriter.open(table, shape, settings, allocator);
    this.io = table.io();
  }

  /** The table as it was last loaded or committed. */
  public TableMetadata table() {
    return writer.committer().base();
  }

  /** Whether there are more than compactions. */
  public boolean hasChanges(List<String> prepared) {
    return !read(prepared).stream().allMatch(Prepared::rewrite);
  }

  /** A file that was prepared and is no longer there, as when it was taken for an orphan. */
  public Optional<String> missingFile(List<String> prepared) {
    return read(prepared).stream()
        .flatMap(each -> each.files().locations())
        .filter(file -> !io.newInputFile(file).exists())
        .findAny();
  }

  /**
   * Commits one checkpoint.
   *
   * @param prepared each writer's in the order that it made them
   * @param commit for the changes, if there are any
   */
  public void commit(String job, List<String> prepared, Commit commit) {
    List<Prepared> rewrites = new ArrayList<>();
    List<Prepared> changes = new ArrayList<>();
    Set<Share.Seat> changed = new HashSet<>();
    Map<String, String> summary = new HashMap<>(commit.summary());
    summary.put(JOB, job);
    Map<String, String> labels = Map.copyOf(summary);
    for (Prepared each : read(prepared)) {
      if (!each.rewrite()) {
        changed.add(each.seat());
        changes.add(each);
      } else if (changed.contains(each.seat())) {
        // Only after a checkpoint that failed. It builds on changes that would come after it.
        summary.put(Tally.RESOLVED_AGAIN, "true");
      } else {
        rewrites.add(each);
      }
    }
    if (!rewrites.isEmpty() && !commitRewrites(rewrites, labels)) {
      summary.put(Tally.RESOLVED_AGAIN, "true");
    }
    if (!changes.isEmpty()) {
      commitChanges(changes, commit, summary);
    }
  }

  public Upkeep upkeep() {
    return writer.upkeep();
  }

  @Override
  public void close() {
    writer.close();
  }

  /** Returns whether they all still fitted. */
  private boolean commitRewrites(List<Prepared> rewrites, Map<String, String> labels) {
    AtomicInteger fitting = new AtomicInteger();
    Replacement all =
        new Replacement() {
          @Override
          public boolean applyTo(Workspace work) {
            fitting.set(0);
            for (Prepared rewrite : rewrites) {
              if (rewrite.fits(work)) {
                rewrite.put(work.files(), true);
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
    writer.openCommit().commit(all);
    return fitting.get() == rewrites.size();
  }

  private void commitChanges(List<Prepared> changes, Commit commit, Map<String, String> summary) {
    Map<String, String> properties = new HashMap<>(commit.properties());
    for (Prepared each : changes) {
      each.counters().forEach((key, value) -> properties.merge(key, value, GREATER));
      each.summary()
          .forEach((key, value) -> summary.merge(key, value, key.equals(Tally.LATE) ? SUM : LATER));
    }
    writer.openCommit().gather(changes);
    writer.commit(
        new Commit(commit.kind(), commit.position(), commit.state(), summary, properties));
    NewFiles.delete(
        io,
        changes.stream()
            .flatMap(each -> each.files().removedKeys().stream())
            .map(DataFile::location)
            .toList());
  }

  private List<Prepared> read(List<String> prepared) {
    return prepared.stream().map(text -> PreparedJson.read(text, table())).toList();
  }
}
