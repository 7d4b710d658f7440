package dev.firn.engine.internal.run;

import dev.firn.catalog.Lake;
import dev.firn.catalog.internal.Bookmark;
import dev.firn.engine.internal.plan.LakeTable;
import dev.firn.engine.internal.plan.LakeTables;
import dev.firn.engine.internal.plan.StagedCopy;
import dev.firn.engine.internal.plan.TableState;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.source.Memory;
import dev.firn.engine.internal.source.SourceNote;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.TableFingerprint;
import dev.firn.engine.internal.source.TableName;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Reads what the lake has stored for a source. */
final class Memories {
  private Memories() {}

  static Memory read(PipelineSettings settings, Supplier<Lake> lakes) {
    if (!settings.lake().exists()) {
      return Memory.BLANK;
    }
    try (Lake lake = lakes.get()) {
      Optional<Checkpoint> last = Checkpoints.last(lake, settings.name());
      Map<TableName, TableFingerprint> fingerprints = new HashMap<>();
      Map<TableName, List<SourcePosition>> positions = new HashMap<>();
      Map<TableName, TableFingerprint> staged = new HashMap<>();
      for (LakeTable table : new LakeTables(lake, settings).ofPipeline()) {
        TableState state = TableState.of(table.table(), settings.name());
        if (!state.fingerprint().isEmpty()) {
          fingerprints.put(table.source(), state.fingerprint());
        }
        StagedCopy.of(table.table(), settings.name())
            .map(copy -> copy.growth().fingerprint())
            .filter(fingerprint -> !fingerprint.isEmpty())
            .ifPresent(fingerprint -> staged.put(table.source(), fingerprint));
        if (state.status() == TableState.Status.LIVE) {
          positions.put(
              table.source(),
              Stream.concat(
                      Bookmark.read(table.table().properties(), settings.name())
                          .map(bookmark -> new SourcePosition(bookmark.position()))
                          .stream(),
                      last
                          .filter(checkpoint -> checkpoint.isLive(table.name()))
                          .map(Checkpoint::position)
                          .stream())
                  .toList());
        }
      }
      return new Memory(
          last.map(Checkpoint::position),
          last.map(Checkpoint::note).orElse(SourceNote.NONE),
          fingerprints,
          positions,
          staged);
    }
  }
}
