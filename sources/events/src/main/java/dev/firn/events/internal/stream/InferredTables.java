package dev.firn.events.internal.stream;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.events.format.DdlEffect;
import dev.firn.events.history.PartitionTime;
import dev.firn.events.log.EventCheckpointNote;
import dev.firn.events.schema.EventTable;
import dev.firn.events.schema.InferredSchema;
import dev.firn.events.schema.SchemaInferrer;
import dev.firn.source.PipelineRules;
import dev.firn.source.SourceState;
import dev.firn.source.config.TableRule;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableFingerprint;
import dev.firn.source.table.TableName;
import dev.firn.source.table.UnavailableTable;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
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

  private final TopicTables topics = new TopicTables();
  private DeadLetterBacklog deadLetterBacklog = new DeadLetterBacklog();

  /** The tables whose schemas are in lake tables that cannot be loaded. */
  private final Set<TableName> unloadable = new HashSet<>();

  /** The tables that a stream has left to a second reader to rebuild. */
  private final Set<TableName> awaitingRebuild = new HashSet<>();

  /** The tables that have been lent since a stream last had them, and may have committed since. */
  private final Set<TableName> onLoan = new HashSet<>();

  /** In a second reader's copy, the tables whose schemas its stream has handed back. */
  private final Set<TableName> widenedTables = new HashSet<>();

  private boolean lent;
  private boolean streaming;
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

  /** Takes the tables that have been met, and says which of them the lake cannot load. */
  public void restoreSeen(Set<TableName> names, Predicate<TableName> isUnloadable) {
    seen.addAll(names);
    names.stream()
        .filter(table -> !knows(table) && isUnloadable.test(table))
        .forEach(unloadable::add);
  }

  /** Whether the lake may know better, and no stream is open that would commit what is here. */
  public boolean needsRefresh() {
    return !streaming && (historyUncommitted || !onLoan.isEmpty() || !unloadable.isEmpty());
  }

  /** Goes back to the committed histories, and takes the schemas that can be loaded again. */
  public void refresh(SourceState stored) {
    restoreHistories(stored.fingerprints());
    for (TableName table : List.copyOf(unloadable)) {
      TableFingerprint fingerprint = stored.fingerprints().get(table);
      if (fingerprint != null) {
        schemas.put(table, InferredSchema.fromJson(fingerprint.text()));
      }
      if (fingerprint != null || !stored.unloadable().test(table)) {
        unloadable.remove(table);
      }
    }
  }

  /** A copy for a second reader, which reads only for some of the tables. */
  public InferredTables lend(Set<TableName> names) {
    boolean isReplayable = isReplayable();
    InferredTables copy = new InferredTables(pipeline, options, Map.of(), () -> isReplayable);
    copy.lent = true;
    names.forEach(table -> copy.put(table, schema(table)));
    copy.seen.addAll(seen);
    copy.topics.restore(topics.toJson());
    copy.topics.setNotedSince(topics.notedSince());
    copy.snapshotEnds.putAll(snapshotEnds);
    copy.earlyStatements.putAll(earlyStatements);
    copy.snapshotReasons.putAll(snapshotReasons);
    copy.awaitingSnapshot.addAll(awaitingSnapshot);
    copy.awaitingRebuild.addAll(awaitingRebuild);
    copy.deadLetterBacklog = deadLetterBacklog.lend();
    onLoan.addAll(names);
    return copy;
  }

  /** Takes what a second reader has learned, and returns whether that lets it get further. */
  public boolean takeBack(InferredTables copy) {
    boolean widened = false;
    for (TableName table : copy.widenedTables) {
      widened |= !copy.schema(table).equals(schemas.put(table, copy.schema(table)));
    }
    boolean learned = deadLetterBacklog.addAll(copy.deadLetterBacklog) || widened;
    if (!learned) {
      // After a pass that has failed early, the stream must not leave the same rebuild to another.
      awaitingRebuild.removeIf(table -> copy.knows(table) && !copy.awaitingRebuild.contains(table));
    }
    if (copy.deadLetterBacklog.isEmpty()) {
      awaitingSnapshot.addAll(copy.awaitingSnapshot);
    }
    return learned;
  }

  /** Whether this is a second reader's copy. */
  boolean isLent() {
    return lent;
  }

  public DeadLetterBacklog deadLetterBacklog() {
    return deadLetterBacklog;
  }

  /** The tables that a stream has left to a second reader to rebuild. */
  public Set<TableName> awaitingRebuild() {
    return awaitingRebuild;
  }

  void putHistory(TableName table, JsonNode history) {
    historyChanged |= !history.toString().equals(String.valueOf(histories.put(table, history)));
  }

  /** Takes the tables that the stream has. */
  void streamStarted(Set<TableName> names) {
    streaming = true;
    onLoan.removeAll(names);
  }

  void streamEnded() {
    streaming = false;
    historyUncommitted = historyChanged;
  }

  public boolean isStreaming() {
    return streaming;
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
    seen.stream()
        .filter(unloadable::contains)
        .filter(wanted)
        .map(UnavailableTable::unloadable)
        .forEach(tables::add);
    return tables;
  }

  public void put(TableName table, InferredSchema schema) {
    schemas.put(table, schema);
  }

  /** Takes a schema that a stream has widened. */
  void widen(TableName table, InferredSchema schema) {
    if (!schema.equals(schemas.put(table, schema)) && lent) {
      widenedTables.add(table);
    }
  }

  /** Whether a stream that is not given the table is to skip its events, and not to infer it. */
  boolean isLeftOut(TableName table) {
    return lent || knows(table) || unloadable.contains(table);
  }

  /** Forgets a table without a schema, so that its next event is its first. */
  void forget(TableName table) {
    unstarted.remove(table);
    seen.remove(table);
  }

  /** The same, if it is lost. Returns whether it was. */
  public boolean forgetIfLost(TableName table) {
    boolean lost = isUndescribed(table) && unstarted.isLost(table);
    if (lost) {
      forget(table);
    }
    return lost;
  }

  public TopicTables topics() {
    return topics;
  }

  /** The tables that a topic may have events of, given all that have been read. */
  public Set<TableName> tablesOfTopic(String topic, Collection<String> read) {
    Set<TableName> tables =
        new LinkedHashSet<>(topics.tablesOf(topic, seen, table -> rule(table).isPresent(), read));
    tables.removeIf(this::isDeadLetterTable);
    return tables;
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
    return !isLeftOut(table) && rule(table).isPresent();
  }

  private void restoreHistories(Map<TableName, TableFingerprint> fingerprints) {
    histories.clear();
    fingerprints.forEach((table, text) -> histories.put(table, EventTable.historyOf(text)));
    historyChanged = false;
    historyUncommitted = false;
  }
}
