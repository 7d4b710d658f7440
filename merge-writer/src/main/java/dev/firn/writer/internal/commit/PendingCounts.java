package dev.firn.writer.internal.commit;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.writer.internal.files.WriteLayout;
import dev.firn.writer.internal.statistics.CountState;
import dev.firn.writer.internal.statistics.LoadSketches;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.table.BulkLoad;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.apache.iceberg.Snapshot;
import org.jspecify.annotations.Nullable;

/** The distinct counts that a pending commit brings, which it does if it has a load of all rows. */
public final class PendingCounts implements AutoCloseable {
  private final TableCommitter committer;
  private final StagingBranch stage;
  private final List<LoadSketches> started = new ArrayList<>();
  private @Nullable LoadSketches sketches;

  public PendingCounts(TableCommitter committer, String pipeline) {
    this.committer = committer;
    this.stage = new StagingBranch(pipeline);
  }

  /** Has a new load count its values, unless it only adds to the rows of a table of events. */
  public BulkLoad attachTo(BulkLoad load, WriteLayout layout, boolean resumed) {
    Snapshot head = committer.base().currentSnapshot();
    if (!layout.isEventLog() || head == null || CountState.rowsOf(head) == 0) {
      Snapshot staged = resumed ? stage.head(committer.base()).orElse(null) : null;
      LoadSketches counts = new LoadSketches(committer.name(), layout, committer.io(), staged);
      started.add(counts);
      load.setSketches(counts);
    }
    return load;
  }

  /** Stores a load's counts so far, and names them in the commit that stages it. */
  public CommitInfo stage(BulkLoad load, CommitInfo commit) {
    Map<String, String> summary = new HashMap<>(commit.summary());
    load.sketches().ifPresent(counts -> summary.putAll(counts.stage(committer.base())));
    return commit.with(summary, commit.properties());
  }

  /** Makes a load's counts the commit's. With null it has none. */
  public void takeFrom(@Nullable BulkLoad load) {
    LoadSketches taken = load == null ? null : load.sketches().orElse(null);
    if (sketches != null && !sketches.equals(taken)) {
      sketches.close();
      started.remove(sketches);
    }
    sketches = taken;
    committer.amendCommits(sketches == null ? UnaryOperator.identity() : sketches::addTo);
  }

  /** Counts a sealed batch of the changes that follow the load. */
  public void add(ChangeBatch batch) {
    if (sketches != null) {
      sketches.add(batch.vectors(), batch.size());
    }
  }

  public void committed() {
    if (sketches != null) {
      sketches.committed(committer.operations()::refresh);
      takeFrom(null);
    }
  }

  @Override
  public void close() {
    started.forEach(LoadSketches::close);
  }
}
