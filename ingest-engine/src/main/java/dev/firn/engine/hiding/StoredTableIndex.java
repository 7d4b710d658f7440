package dev.firn.engine.hiding;

import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.source.ability.SupportsLineage;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import org.apache.iceberg.catalog.TableIdentifier;

/** The lake's tables of a pipeline, in which to find where each source table came from. */
final class StoredTableIndex {
  static final StoredTableIndex NONE = new StoredTableIndex(List.of(), Map.of(), List.of());

  private final List<StoredTable> all;
  private final Map<TableName, StoredTable> bySource;
  private final List<StoredTable> withholding;

  /** Those that withhold a column, and whose source has gone since the pipeline last looked. */
  private final List<StoredTable> vanished;

  private StoredTableIndex(
      List<StoredTable> all, Map<TableName, StoredTable> bySource, List<StoredTable> vanished) {
    this.all = all;
    this.bySource = bySource;
    this.withholding = all.stream().filter(StoredTable::withholds).toList();
    this.vanished = vanished;
  }

  /**
   * Loads the pipeline's former tables only when a table is new to the lake, as that may be an old
   * one's new name.
   *
   * @param checkpointed the lake's names of the tables in the last checkpoint, if there is one
   */
  static StoredTableIndex load(
      PipelineSettings settings,
      List<SourceTable> tables,
      LakeTableResolver lake,
      Optional<List<String>> checkpointed) {
    Map<TableName, LakeTable> own = new HashMap<>();
    Map<String, LakeTable> found = new TreeMap<>();
    for (SourceTable table : tables) {
      lake.find(table.name(), settings.ruleFor(table.name()).orElseThrow())
          .ifPresent(target -> own.put(table.name(), target));
    }
    own.values().forEach(target -> found.put(target.name(), target));
    for (String name : checkpointed.orElse(List.of())) {
      if (!found.containsKey(name)) {
        lake.findById(TableIdentifier.parse(name)).ifPresent(target -> found.put(name, target));
      }
    }
    if (checkpointed.isPresent() && own.size() < tables.size()) {
      lake.pipelineTablesUnderAnyName().forEach(target -> found.putIfAbsent(target.name(), target));
    }
    String property = TableDecisions.property(settings.name());
    if (!settings.hidesColumns()
        && found.values().stream().noneMatch(t -> t.table().properties().containsKey(property))) {
      return NONE;
    }

    Map<TableName, String> identities = new HashMap<>();
    tables.forEach(table -> identities.put(table.name(), table.identity()));
    List<StoredTable> all = new ArrayList<>();
    Map<TableName, StoredTable> bySource = new HashMap<>();
    List<StoredTable> vanished = new ArrayList<>();
    for (LakeTable target : found.values()) {
      StoredTable stored = StoredTable.of(target);
      all.add(stored);
      if (target.equals(own.get(target.source()))) {
        bySource.put(target.source(), stored);
      }
      if (stored.withholds()
          && !stored.isDropped()
          && settings.ruleFor(target.source()).isPresent()
          && checkpointed.orElse(List.of()).contains(target.name())
          && !stored.decisions().orElseThrow().identity().equals(identities.get(target.source()))) {
        vanished.add(stored);
      }
    }
    return new StoredTableIndex(all, bySource, vanished);
  }

  Collection<StoredTable> all() {
    return all;
  }

  Optional<StoredTable> of(TableName source) {
    return Optional.ofNullable(bySource.get(source));
  }

  /** The decisions of a table that has this identity, under whatever name. */
  List<TableDecisions> withIdentity(String identity) {
    return withholding.stream()
        .flatMap(stored -> stored.decisions().stream())
        .filter(decisions -> decisions.identity().equals(identity))
        .toList();
  }

  /** The table's own decisions, then those of the tables that its rows have come from since. */
  List<PredecessorDecisions> predecessors(SourceTable table) {
    Optional<StoredTable> own = of(table.name()).filter(stored -> stored.decisions().isPresent());
    Optional<TableDecisions> current =
        own.filter(stored -> !stored.isDropped()).flatMap(StoredTable::decisions);
    List<String> gained = new ArrayList<>(SupportsLineage.lineageOf(table).identities());
    gained.removeAll(current.map(TableDecisions::identities).orElse(Set.of()));

    List<StoredTable> others = new ArrayList<>();
    for (StoredTable stored : withholding) {
      if (!Collections.disjoint(stored.decisions().orElseThrow().identities(), gained)) {
        others.add(stored);
      }
    }
    boolean isNew = current.filter(old -> old.identity().equals(table.identity())).isEmpty();
    if (isNew && others.isEmpty()) {
      vanished.stream().filter(stored -> mayHaveBecome(stored, table)).forEach(others::add);
    }
    own.ifPresent(others::remove);
    own.ifPresent(stored -> others.add(0, stored));
    return others.stream().map(stored -> PredecessorDecisions.of(stored, table)).toList();
  }

  /**
   * A table that appears as another vanishes may be that one: renamed, where the source has no
   * identities to tell by, or else made anew from its rows.
   */
  private static boolean mayHaveBecome(StoredTable vanished, SourceTable table) {
    TableDecisions decisions = vanished.decisions().orElseThrow();
    return decisions.resembles(table.columns())
        || (SupportsLineage.lineageOf(table).identities().isEmpty()
            && decisions.columns().size() == table.columns().size());
  }
}
