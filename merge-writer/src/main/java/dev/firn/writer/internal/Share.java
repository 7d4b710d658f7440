package dev.firn.writer.internal;

import dev.firn.catalog.internal.TableNames;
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
 * The buckets of a table that one of several writers has. It commits nothing, but keeps what it is
 * handed as {@link Prepared} for the job's {@link ShareCommitter}.
 *
 * <p>A checkpoint may take long to complete, or never do, and the next changes must still find the
 * rows of the last. So the writer goes on as if all that it has prepared were committed. That
 * picture stays true for as long as the table takes only this job's commits, as they were prepared.
 * After any other, the files are read again, and what has not landed is laid over them just as the
 * committer will.
 */
public final class Share implements Ground {
  /** One of so many writers. */
  public record Seat(int writer, int writers) {
    public boolean has(int slot) {
      return slot % writers == writer;
    }
  }

  /** The job that a share's writer is part of. */
  public interface Job {
    /** What {@link ShareCommitter} is given. */
    String id();

    /**
     * The last checkpoint that a table has of this job. Throws if the job may no longer write to
     * it.
     */
    long landed(TableMetadata table);

    /** The earliest checkpoint that the changes of now can be part of. */
    long checkpoint();

    /** The number for rows of that checkpoint, which is the same for all writers. */
    long sequence();
  }

  /**
   * @param checkpoint the earliest that it can be part of
   */
  private record Sent(Prepared prepared, long checkpoint) {}

  private final String name;
  private final Seat seat;
  private final Job job;
  private final List<Sent> sent = new ArrayList<>();
  private final List<Prepared> unsent = new ArrayList<>();
  private TableOperations operations;
  private TableMetadata base;
  private Set<String> remembered = Set.of();

  Share(Table table, Seat seat, Job job) {
    this.name = TableNames.of(table);
    this.seat = seat;
    this.job = job;
    this.operations = ((HasTableOperations) table).operations();
    this.base = operations.current();
  }

  /** Goes on with a later load of the table. */
  void moveTo(Table table) {
    operations = ((HasTableOperations) table).operations();
    take(operations.current());
  }

  /** What was prepared since the last call. */
  List<String> send() {
    List<String> texts =
        unsent.stream().map(prepared -> PreparedJson.write(prepared, base)).toList();
    unsent.forEach(prepared -> sent.add(new Sent(prepared, job.checkpoint())));
    unsent.clear();
    return texts;
  }

  boolean hasPending() {
    return pending().findAny().isPresent();
  }

  boolean hasUnsentChanges() {
    return unsent.stream().anyMatch(prepared -> !prepared.rewrite());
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
    pending().forEach(prepared -> properties.putAll(prepared.counters()));
    return properties;
  }

  @Override
  public boolean reload() {
    long head = Committer.headOf(base);
    take(operations.refresh());
    Snapshot snapshot = base.currentSnapshot();
    while (snapshot != null && snapshot.snapshotId() != head) {
      Map<String, String> summary = snapshot.summary();
      Long parent = snapshot.parentId();
      if (parent == null
          || !job.id().equals(summary.get(ShareCommitter.JOB))
          || summary.containsKey(Tally.RESOLVED_AGAIN)) {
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
    return job.sequence();
  }

  @Override
  public void read(
      Table table, Workspace work, RowFinder finder, @Nullable DeletedKeys deletedKeys) {
    Buckets buckets = new Buckets(base, work.layout().shape().key());
    work.files().read(table, work.layout().keys().fields(), file -> seat.has(buckets.slotOf(file)));
    pending().forEach(prepared -> prepared.applyTo(work, finder, deletedKeys, base));
    // Only after resolving again is anything written. It is needed until the next read, and then an
    // orphan.
    Workspace apart =
        new Workspace(
            work.layout(),
            work.files(),
            new NewFiles(operations, base),
            work.io(),
            work.allocator(),
            work.tally());
    work.files().committed(DeleteFiles.write(apart, base), base.lastSequenceNumber() + 1);
    if (deletedKeys != null) {
      deletedKeys.share();
      remembered = DeletedKeysBranch.locations(deletedKeys.files());
    }
  }

  @Override
  public boolean wantsRemovedKeys() {
    return true;
  }

  @Override
  public boolean commit(Merged merged, Commit commit) {
    NestedField rescued = merged.work().layout().schema().findField(TableShape.RESCUED);
    if (rescued != null && !rescued.equals(base.schema().findField(TableShape.RESCUED))) {
      throw new IllegalStateException(
          "Only a commit may give out the ids of " + name + "'s fields");
    }
    Map<String, String> counters = new HashMap<>(commit.properties());
    counters.keySet().retainAll(Stamps.COUNTERS);
    unsent.add(
        Prepared.of(
            seat,
            merged,
            new Commit(commit.kind(), "", "", commit.summary(), counters),
            remembered));
    remembered = DeletedKeysBranch.locations(merged.remembered());
    return true;
  }

  @Override
  public boolean commitRewrite(
      Workspace work, Map<String, DeleteFile> deletes, Map<String, String> summary) {
    unsent.add(
        Prepared.of(seat, new Merged(work, deletes, false, null, List.of()), null, Set.of()));
    return true;
  }

  /** What was sent is the committer's, whatever becomes of this writer. */
  @Override
  public void close() {}

  private void take(TableMetadata table) {
    long landed = job.landed(table);
    base = table;
    sent.removeIf(each -> each.checkpoint <= landed);
  }

  private Stream<Prepared> pending() {
    return Stream.concat(sent.stream().map(Sent::prepared), unsent.stream());
  }
}
