package dev.firn.engine.internal.events;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.engine.internal.events.format.DdlEffect;
import dev.firn.engine.internal.events.shape.EventTable;
import dev.firn.engine.internal.events.shape.Learner;
import dev.firn.engine.internal.events.shape.Shape;
import dev.firn.engine.internal.settings.PipelineRules;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.Json;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.TableFingerprint;
import dev.firn.engine.internal.source.TableName;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;

/** The tables of a source that knows them only from their events. */
final class LearnedTables {
  private final PipelineRules pipeline;
  private final BooleanSupplier replayable;
  private final Map<TableName, Shape> shapes = new TreeMap<>(Note.BY_NAME);

  /** The tables of which events have been passed, whether they were wanted or not. */
  private final Set<TableName> met = new TreeSet<>(Note.BY_NAME);

  /** As of each table's last commit, or while a stream runs as of its last flush. */
  private final Map<TableName, JsonNode> histories = new HashMap<>();

  private final Map<String, EventMark> snapshotEnds = new HashMap<>();
  private final Map<DdlEffect, WholeTableEvents.Statement> earlyStatements = new LinkedHashMap<>();

  /** Why a table is to take no events but a new snapshot, and those that have been told so. */
  private final Map<TableName, String> awaited = new HashMap<>();

  private final Set<TableName> awaiting = new HashSet<>();

  private boolean historyChanged;
  private boolean historyInDoubt;

  /**
   * Starts from the shapes in the lake.
   *
   * @param replayable whether a table can be made anew, for a type that Iceberg cannot change to
   */
  LearnedTables(
      PipelineRules pipeline,
      Map<TableName, TableFingerprint> fingerprints,
      BooleanSupplier replayable) {
    this.pipeline = pipeline;
    this.replayable = replayable;
    fingerprints.forEach(
        (table, fingerprint) -> shapes.put(table, Shape.fromJson(fingerprint.text())));
    restoreHistories(fingerprints);
  }

  /** Drops what a stream has noted and no commit has stored. */
  void restoreHistories(Map<TableName, TableFingerprint> fingerprints) {
    histories.clear();
    fingerprints.forEach((table, text) -> histories.put(table, EventTable.historyOf(text)));
    historyChanged = false;
    historyInDoubt = false;
  }

  void putHistory(TableName table, JsonNode history) {
    historyChanged |= !history.toString().equals(String.valueOf(histories.put(table, history)));
  }

  void streamEnded() {
    historyInDoubt = historyChanged;
  }

  /** Whether the histories may differ from those in the lake, with no stream to commit them. */
  boolean isHistoryInDoubt() {
    return historyInDoubt;
  }

  /** By database, the last row of its latest snapshot. */
  Map<String, EventMark> snapshotEnds() {
    return snapshotEnds;
  }

  /** Keeps a statement about a table that has not been met. */
  void remember(WholeTableEvents.Statement statement) {
    DdlEffect effect = statement.effect();
    if (effect.table().table().isEmpty() || rule(effect.table()).isPresent()) {
      DdlEffect key = new DdlEffect(effect.table(), effect.kind(), "");
      earlyStatements.remove(key);
      earlyStatements.put(key, statement);
    }
  }

  Collection<WholeTableEvents.Statement> earlyStatements() {
    return earlyStatements.values();
  }

  /** Returns false if that has been tried. */
  boolean awaitSnapshot(TableName table, String reason) {
    return awaited.putIfAbsent(table, reason) == null;
  }

  /** Tells it once to a table that keeps its history, and always to one that starts empty. */
  Optional<String> awaitedSnapshot(TableName table, boolean startsEmpty) {
    String reason = awaited.get(table);
    return reason != null && (awaiting.add(table) || startsEmpty)
        ? Optional.of(reason)
        : Optional.empty();
  }

  /** Whether it is the table of dead letters. */
  boolean isOwn(TableName table) {
    return pipeline.source().ownRule(pipeline.name(), table).isPresent();
  }

  List<SourceTable> describe(Predicate<TableName> wanted) {
    List<SourceTable> tables = new ArrayList<>();
    for (TableName name : shapes.keySet()) {
      pipeline
          .ruleFor(name)
          .filter(unused -> wanted.test(name))
          .ifPresent(
              rule ->
                  tables.add(
                      new EventTable(
                          name,
                          new Learner(name, shape(name), rule, false).shape(),
                          rule,
                          histories.getOrDefault(name, Json.object()),
                          EventSettings.fillsNull(pipeline))));
    }
    return tables;
  }

  void put(TableName table, Shape shape) {
    shapes.put(table, shape);
  }

  boolean knows(TableName table) {
    return shapes.containsKey(table);
  }

  Optional<TableRule> rule(TableName table) {
    return pipeline.ruleFor(table);
  }

  Shape shape(TableName table) {
    return shapes.getOrDefault(table, Shape.EMPTY);
  }

  boolean rescuesConflicts() {
    return EventSettings.rescuesConflicts(pipeline);
  }

  boolean hasPartialSnapshots() {
    return pipeline.source() instanceof EventSettings events
        && events.debezium().partialSnapshots();
  }

  boolean isReplayable() {
    return replayable.getAsBoolean();
  }

  Set<TableName> met() {
    return met;
  }

  /** The tables that are wanted now, and whose events were passed before they were. */
  List<TableName> missed() {
    return met.stream().filter(table -> !knows(table) && rule(table).isPresent()).toList();
  }
}
