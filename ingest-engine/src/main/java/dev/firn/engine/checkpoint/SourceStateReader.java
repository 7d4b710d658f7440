package dev.firn.engine.checkpoint;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.failure.Failures;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableNames;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.engine.plan.StagedCopy;
import dev.firn.engine.plan.TableState;
import dev.firn.source.SourceNote;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceState;
import dev.firn.source.table.TableFingerprint;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import org.apache.iceberg.catalog.TableIdentifier;

/** Reads what the lake has stored for a source. */
public final class SourceStateReader {
  /** A source's state, with the checkpoint and then the tables that were loaded for it. */
  record Reading(SourceState state, Optional<Checkpoint> checkpoint, List<LakeTable> tables) {}

  private SourceStateReader() {}

  /** Only what the checkpoint has, so that no table is loaded. */
  public static SourceState readCheckpoint(PipelineSettings settings, Supplier<Lake> lakes) {
    return CheckpointTable.last(settings, lakes)
        .map(
            last ->
                new SourceState(
                    Optional.of(last.position()), last.note(), Map.of(), Map.of(), Map.of()))
        .orElse(SourceState.EMPTY);
  }

  public static SourceState read(PipelineSettings settings, Supplier<Lake> lakes) {
    if (!settings.lake().exists()) {
      return SourceState.EMPTY;
    }
    try (Lake lake = lakes.get()) {
      return read(settings, lake).state();
    }
  }

  static Reading read(PipelineSettings settings, Lake lake) {
    Optional<Checkpoint> last = CheckpointTable.last(lake, settings.name());
    Map<TableName, TableFingerprint> fingerprints = new HashMap<>();
    Map<TableName, List<SourcePosition>> positions = new HashMap<>();
    Map<TableName, TableFingerprint> staged = new HashMap<>();
    LakeTableResolver resolver =
        ParkedTables.leaveOutFormer(new LakeTableResolver(lake, settings), () -> last);
    Set<TableIdentifier> unloadable = new HashSet<>();
    List<String> checkpointed = last.map(Checkpoint::tableNames).orElse(List.of());
    Runnable requireLake = () -> CheckpointTable.table(lake, settings.name());
    List<LakeTable> tables = loadTables(resolver, checkpointed, unloadable, requireLake);
    for (LakeTable table : tables) {
      TableState state = table.state();
      if (!state.fingerprint().isEmpty()) {
        fingerprints.put(table.source(), state.fingerprint());
      }
      StagedCopy.of(table.table(), settings.name())
          .map(copy -> copy.growth().fingerprint())
          .filter(fingerprint -> !fingerprint.isEmpty())
          .ifPresent(fingerprint -> staged.put(table.source(), fingerprint));
      boolean stale =
          last.flatMap(checkpoint -> checkpoint.absenceOf(table.name()))
              .filter(absence -> absence.isStale(table))
              .isPresent();
      if (state.status() == TableState.Status.LIVE && !stale) {
        List<SourcePosition> known = new ArrayList<>();
        table.position().ifPresent(known::add);
        last.flatMap(checkpoint -> checkpoint.positionOf(table.name())).ifPresent(known::add);
        positions.put(table.source(), known);
      }
    }
    unloadable.addAll(resolver.leftOut().keySet());
    LakeTableNames names = new LakeTableNames(settings);
    SourceState stored =
        new SourceState(
            last.map(Checkpoint::position),
            last.map(Checkpoint::note).orElse(SourceNote.NONE),
            fingerprints,
            positions,
            staged,
            source ->
                !fingerprints.containsKey(source)
                    && unloadable.stream().anyMatch(id -> names.mayStandFor(id, source)));
    return new Reading(stored, last, tables);
  }

  /**
   * Leaves out those of the checkpoint's tables that cannot be loaded, and adds them to a set.
   *
   * @param requireLake throws if the whole lake fails
   */
  private static List<LakeTable> loadTables(
      LakeTableResolver resolver,
      List<String> checkpointed,
      Set<TableIdentifier> unloadable,
      Runnable requireLake) {
    List<LakeTable> tables = new ArrayList<>();
    boolean loaded = succeeds(() -> tables.addAll(resolver.pipelineTables()));
    Set<String> suspects = new HashSet<>(checkpointed);
    tables.stream()
        .filter(table -> succeeds(table::state))
        .map(LakeTable::name)
        .forEach(suspects::remove);
    if (loaded && suspects.isEmpty()) {
      return tables;
    }

    for (String name : suspects) {
      TableIdentifier id = TableIdentifier.parse(name);
      if (!succeeds(() -> resolver.findById(id).ifPresent(LakeTable::state))) {
        requireLake.run();
        resolver.setAside(id);
        unloadable.add(id);
      }
    }
    return resolver.pipelineTables();
  }

  /** An outage is thrown. Any other failure is reported when the session loads the table. */
  private static boolean succeeds(Runnable read) {
    try {
      read.run();
      return true;
    } catch (FirnException.OutsideFailure e) {
      if (Failures.isServerError(e)) {
        return false;
      }
      throw e;
    } catch (RuntimeException e) {
      return false;
    }
  }
}
