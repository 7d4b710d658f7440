package dev.firn.events.internal.stream;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.events.format.DdlEffect;
import dev.firn.events.history.PartitionTime;
import dev.firn.events.log.EventCheckpointNote;
import dev.firn.events.schema.EventTable;
import dev.firn.events.schema.InferredSchema;
import dev.firn.events.schema.SchemaInferrer;
import dev.firn.source.PipelineRules;
import dev.firn.source.config.TableRule;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableFingerprint;
import dev.firn.source.table.TableName;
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

/** The inferred schemas and the histories of an event source's tables, between streams. */
public final class InferredTables {
  /** The settings of the source that bear on its tables. */
  public record Options(boolean fillsNull, boolean rescuesConflicts, boolean partialSnapshots) {}

  private final PipelineRules pipeline;
  private final Options options;
  private final BooleanSupplier replayable;
  private final Map<TableName, InferredSchema> schemas = new TreeMap<>(EventCheckpointNote.BY_NAME);

  /** The tables of which the stream has read events, whether a rule matched them or not. */
  private final Set<TableName> seen = new TreeSet<>(EventCheckpointNote.BY_NAME);

  /** As of each table's last commit, or while a stream runs as of its last flush. */
  private final Map<TableName, JsonNode> histories = new HashMap<>();

  private final Map<String, PartitionTime> snapshotEnds = new HashMap<>();
  private final Map<DdlEffect, TableHistoryTracker.Statement> earlyStatements =
      new LinkedHashMap<>();

  /** By table, why it is to skip all events until a new snapshot. */
  private final Map<TableName, String> snapshotReasons = new HashMap<>();

  private final Set<TableName> awaitingSnapshot = new HashSet<>();

  private final UnstartedTables unstarted = new UnstartedTables();

  private boolean historyChanged;
  private boolean historyUncommitted;

  /**
   * Starts from the schemas in the lake.
   *
   * @param replayable whether a table can be made anew, for a type that Iceberg cannot change to
   */
  public InferredTables(
      PipelineRules pipeline,
      Options options,
      Map<TableName, TableFingerprint> fingerprints,
      BooleanSupplier replayable) {
    this.pipeline = pipeline;
    this.options = options;
    this.replayable = replayable;
    fingerprints.forEach(
        (table, fingerprint) -> schemas.put(table, InferredSchema.fromJson(fingerprint.text())));
    restoreHistories(fingerprints);
  }

  /** Goes back to the committed histories, dropping what a stream has added since. */
  public void restoreHistories(Map<TableName, TableFingerprint> fingerprints) {
    histories.clear();
    fingerprints.forEach((table, text) -> histories.put(table, EventTable.historyOf(text)));
    historyChanged = false;
    historyUncommitted = false;
  }

  void putHistory(TableName table, JsonNode history) {
    historyChanged |= !history.toString().equals(String.valueOf(histories.put(table, history)));
  }

  void streamEnded() {
    historyUncommitted = historyChanged;
  }

  /** Whether the histories may differ from those in the lake, with no stream to commit them. */
  public boolean hasUncommittedHistory() {
    return historyUncommitted;
  }

  /** By database, the last row of its latest snapshot. */
  Map<String, PartitionTime> snapshotEnds() {
    return snapshotEnds;
  }

  /** Keeps a truncation or DDL statement for a table of which no row has been seen yet. */
  void addEarlyStatement(TableHistoryTracker.Statement statement) {
    DdlEffect effect = statement.effect();
    if (effect.table().table().isEmpty() || rule(effect.table()).isPresent()) {
      DdlEffect key = new DdlEffect(effect.table(), effect.kind(), "");
      earlyStatements.remove(key);
      earlyStatements.put(key, statement);
    }
  }

  Collection<TableHistoryTracker.Statement> earlyStatements() {
    return earlyStatements.values();
  }

  /** Has a table wait for a new snapshot. Returns false if it was already told to. */
  public boolean awaitSnapshot(TableName table, String reason) {
    return snapshotReasons.putIfAbsent(table, reason) == null;
  }

  /**
   * Why a table must wait for a snapshot. A table that keeps its history records that, so it is
   * told only once; one that starts empty is told each time.
   */
  Optional<String> awaitedSnapshot(TableName table, boolean startsEmpty) {
    String reason = snapshotReasons.get(table);
    return reason != null && (awaitingSnapshot.add(table) || startsEmpty)
        ? Optional.of(reason)
        : Optional.empty();
  }

  /** Whether it is the table of dead letters. */
  boolean isDeadLetterTable(TableName table) {
    return pipeline.source().ruleOfAddedTable(pipeline.name(), table).isPresent();
  }

  public List<SourceTable> describe(Predicate<TableName> wanted) {
    List<SourceTable> tables = new ArrayList<>();
    for (TableName name : schemas.keySet()) {
      TableRule rule = pipeline.ruleFor(name).orElse(null);
      if (rule != null && wanted.test(name)) {
        InferredSchema schema = new SchemaInferrer(name, schema(name), rule, false).schema();
        JsonNode history = histories.getOrDefault(name, JsonTrees.object());
        tables.add(new EventTable(name, schema, rule, history, options.fillsNull()));
      }
    }
    unstarted.describe().stream()
        .filter(table -> isUndescribed(table.name()) && wanted.test(table.name()))
        .forEach(tables::add);
    return tables;
  }

  public void put(TableName table, InferredSchema schema) {
    schemas.put(table, schema);
  }

  boolean knows(TableName table) {
    return schemas.containsKey(table);
  }

  Optional<TableRule> rule(TableName table) {
    return pipeline.ruleFor(table);
  }

  InferredSchema schema(TableName table) {
    return schemas.getOrDefault(table, InferredSchema.EMPTY);
  }

  Options options() {
    return options;
  }

  boolean isReplayable() {
    return replayable.getAsBoolean();
  }

  public Set<TableName> seen() {
    return seen;
  }

  /** The tables that a rule matches now, and whose earlier events were skipped. */
  public List<TableName> newlyWanted() {
    return seen.stream()
        .filter(table -> isUndescribed(table) && unstarted.startOf(table).isEmpty())
        .toList();
  }

  public UnstartedTables unstarted() {
    return unstarted;
  }

  /** The tables whose first event was bad, and is now to be read again. */
  public List<TableName> dueForRetry() {
    return unstarted.due().stream().filter(this::isUndescribed).toList();
  }

  private boolean isUndescribed(TableName table) {
    return !knows(table) && rule(table).isPresent();
  }
}
