package dev.firn.flink.internal;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.internal.Bookmark;
import dev.firn.engine.internal.events.log.Offsets;
import dev.firn.engine.internal.plan.LakeTable;
import dev.firn.engine.internal.plan.TableDesign;
import dev.firn.engine.internal.plan.TableState;
import dev.firn.engine.internal.run.Checkpoint;
import dev.firn.engine.internal.run.Resources;
import dev.firn.engine.internal.source.TableName;
import dev.firn.writer.internal.Commit;
import dev.firn.writer.internal.ShareCommitter;
import dev.firn.writer.internal.Upkeep;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.iceberg.Snapshot;
import org.jspecify.annotations.Nullable;

/**
 * Commits a job's cuts to one table, each exactly once. The table stays loaded for as long as
 * nobody else commits to it.
 */
final class TableCommitter implements AutoCloseable {
  /** In a snapshot's summary: the id of the Flink checkpoint. */
  private static final String CHECKPOINT = "firn.flink-checkpoint";

  private final Workplace place;
  private final TableName name;
  private final String pipeline;
  private @Nullable ShareCommitter open;
  private Checkpoint.Entry entry;

  TableCommitter(Workplace place, LakeTable target) {
    this.place = place;
    this.name = target.source();
    this.pipeline = place.settings().name();
    this.entry = entryOf(target, TableState.of(target.table(), pipeline));
  }

  /** The table as a checkpoint lists it, as of the last load or commit. */
  Checkpoint.Entry entry() {
    return entry;
  }

  /**
   * @param restored whether the cut is from before the job's last start
   */
  void commit(Cut cut, List<Cut.Part> parts, boolean restored) {
    List<String> prepared = parts.stream().flatMap(part -> part.prepared().stream()).toList();
    if (open != null && !isClaimed(open, parts)) {
      close();
    }
    using(
        table -> {
          Map<String, String> properties = table.table().properties();
          Bookmark bookmark = Bookmark.read(properties, pipeline).orElseThrow();
          Optional<String> obstacle;
          if (Landings.of(properties, pipeline, cut.job()) >= cut.checkpoint()) {
            if (place
                .plan()
                .offsetsOf(bookmark.position())
                .covers(Offsets.parse(cut.progress().offsets()))) {
              return;
            }
            // Flink does not fail over to a savepoint.
            obstacle =
                Optional.of(
                    "its job has gone on from an earlier checkpoint, and has not come as far");
          } else if (!isClaimed(table, parts)) {
            obstacle = Optional.of("another instance of the pipeline has written to it since");
          } else {
            obstacle =
                Optional.of(prepared)
                    .filter(unused -> restored)
                    .flatMap(table::missingFile)
                    .map(file -> "its file " + file + " is gone");
          }
          if (obstacle.isEmpty()) {
            table.commit(
                cut.job(),
                prepared,
                new Commit(
                    Commit.Kind.CHANGES,
                    positionAfter(cut, bookmark.position()),
                    bookmark.state(),
                    Map.of(CHECKPOINT, Long.toString(cut.checkpoint())),
                    Landings.with(properties, pipeline, cut.job(), cut.checkpoint())));
          } else if (table.hasChanges(prepared)) {
            throw new FirnException.NeedsDecision(
                "Checkpoint %d cannot be committed to %s, because %s. The table is as it was. Start the job without this checkpoint or savepoint%s."
                    .formatted(
                        cut.checkpoint(),
                        entry.table(),
                        obstacle.get(),
                        place.hasOffsets()
                            ? "; it then goes on from the lake's offsets"
                            : ", from where its source still has all that the table lacks"));
          }
        });
  }

  /** Returns the work of deleting files, if there is any. */
  Optional<Runnable> expire(Upkeep.Retention retention, Set<Long> needed) {
    List<Runnable> cleanUps = new ArrayList<>();
    using(
        table ->
            table
                .upkeep()
                .expire(retention, Upkeep.Effort.ROUTINE, needed)
                .ifPresent(cleanUps::add));
    return cleanUps.stream().findAny();
  }

  /** Loads the table again, for its status. */
  void look() {
    close();
    using(table -> {});
  }

  @Override
  public void close() {
    ShareCommitter closing = open;
    open = null;
    if (closing != null) {
      closing.close();
    }
  }

  /** Runs a step on the table unless it is parked, again on a fresh load if that fails. */
  private void using(Consumer<ShareCommitter> step) {
    place.racing(
        () -> {
          if (open == null) {
            Definition definition =
                Definition.load(place, name, Definition.Needs.NONE).orElseThrow();
            TableDesign design = definition.design();
            entry = entryOf(definition.target(), definition.state());
            open =
                design == null
                    ? null
                    : new ShareCommitter(
                        definition.table(),
                        design.shape(),
                        Resources.writing(place.settings()),
                        place.allocator());
          }
          ShareCommitter table = open;
          if (table != null) {
            try {
              step.accept(table);
            } catch (RuntimeException e) {
              close();
              throw e;
            }
            entry =
                new Checkpoint.Entry(
                    entry.table(),
                    entry.status(),
                    OptionalLong.of(table.table().currentSnapshot().snapshotId()));
          }
          return true;
        });
  }

  private boolean isClaimed(ShareCommitter table, List<Cut.Part> parts) {
    Optional<String> claim = Claim.of(table.table().properties(), pipeline).map(Claim::id);
    return parts.stream().allMatch(part -> claim.equals(Optional.of(part.claim())));
  }

  /** A table that was ahead of the job has skipped what it had, and keeps those offsets. */
  private String positionAfter(Cut cut, String before) {
    return CutCommitter.position(place, cut, place.plan().offsetsOf(before));
  }

  private static Checkpoint.Entry entryOf(LakeTable target, TableState state) {
    Snapshot current = target.table().currentSnapshot();
    return new Checkpoint.Entry(
        target.name(),
        state.status(),
        current == null ? OptionalLong.empty() : OptionalLong.of(current.snapshotId()));
  }
}
