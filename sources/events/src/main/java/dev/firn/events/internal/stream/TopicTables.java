package dev.firn.events.internal.stream;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.log.EventCheckpointNote;
import dev.firn.events.log.TopicOffsets;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.TableName;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Predicate;

/**
 * Tells whose events a Kafka topic has, for when the topic or one of its records cannot be read.
 * Connectors name a topic {@code prefix.schema.table}, so only the other tables that have been met
 * in a topic are kept.
 */
public final class TopicTables {

  /** Stands for the tables of DDL events, which can be about any. */
  private static final TableName ANY = new TableName("", "");

  private final Map<String, Set<TableName>> others = new TreeMap<>();

  /** What {@link #add} has had, as it is called for every event. */
  private final Map<String, Set<TableName>> added = new HashMap<>();

  /** Every record between these offsets has been noted. Of the others, nothing is known. */
  private TopicOffsets notedSince = new TopicOffsets();

  private final TopicOffsets notedUntil = new TopicOffsets();

  public String notedSince() {
    return notedSince.toString();
  }

  public void setNotedSince(String offsets) {
    notedSince = TopicOffsets.parse(offsets);
  }

  /** Takes a checkpoint, up to which earlier streams have read. */
  void addCheckpoint(TopicOffsets checkpoint) {
    notedUntil.advanceTo(checkpoint);
  }

  /** Whether the records that were noted reach up to an entry. */
  boolean isNotedUntil(TopicOffsets.Entry entry) {
    return notedUntil.has(entry);
  }

  /** Whether they reach back to a position, in the partition of an entry. */
  boolean isNotedSince(TopicOffsets position, TopicOffsets.Entry entry) {
    return position.get(entry) >= notedSince.get(entry);
  }

  /** Takes what {@link #toJson} has returned. */
  public void restore(JsonNode json) {
    for (Map.Entry<String, JsonNode> topic : json.properties()) {
      others.put(topic.getKey(), new HashSet<>(EventCheckpointNote.readNames(topic.getValue())));
    }
  }

  public JsonNode toJson() {
    ObjectNode json = JsonTrees.object();
    others.forEach((topic, tables) -> EventCheckpointNote.writeNames(tables, json.putArray(topic)));
    return json;
  }

  /** Takes note of a record's table. A tombstone's table is only a guess. */
  void add(DecodedRecord item) {
    if (!(item.record() instanceof TopicOffsets.Entry entry)) {
      return;
    }
    notedUntil.advancePast(entry);
    ChangeEvent event = item.event();
    if (event != null && event.kind() != ChangeEvent.Kind.TOMBSTONE) {
      add(entry.topic().name(), event.context().ddl().isEmpty() ? event.table() : ANY);
    } else if (item.bad() != null) {
      item.bad().table().ifPresent(table -> add(entry.topic().name(), table));
    }
  }

  /**
   * The tables that a topic may have events of. Empty if nothing tells.
   *
   * @param seen the tables of which events have been read
   * @param wanted whether the pipeline has a rule for a table
   * @param read the names of the topics that have been read
   */
  Set<TableName> tablesOf(
      String topic, Set<TableName> seen, Predicate<TableName> wanted, Collection<String> read) {
    Set<TableName> met = others.getOrDefault(topic, Set.of());
    Optional<TableName> named = namedTable(topic);
    Set<TableName> tables = new TreeSet<>(EventCheckpointNote.BY_NAME);
    tables.addAll(met);
    named
        .filter(table -> seen.contains(table) || (met.isEmpty() && wanted.test(table)))
        .ifPresent(tables::add);
    if (tables.isEmpty()
        || met.contains(ANY)
        || (!met.isEmpty() && tables.stream().noneMatch(wanted))) {
      return Set.of();
    }

    if (!met.isEmpty() || named.filter(seen::contains).isEmpty()) {
      // A Flink job keeps no record of where it has read a table, so that may have been here.
      Set<TableName> located = new HashSet<>();
      others.values().forEach(located::addAll);
      read.forEach(name -> namedTable(name).ifPresent(located::add));
      seen.stream().filter(table -> !located.contains(table)).forEach(tables::add);
    }
    return tables;
  }

  private void add(String topic, TableName table) {
    if (added.computeIfAbsent(topic, unused -> new HashSet<>()).add(table)
        && namedTable(topic).filter(table::equals).isEmpty()) {
      others.computeIfAbsent(topic, unused -> new HashSet<>()).add(table);
    }
  }

  private static Optional<TableName> namedTable(String topic) {
    String[] parts = topic.split("\\.", -1);
    return parts.length < 3
        ? Optional.empty()
        : Optional.of(new TableName(parts[parts.length - 2], parts[parts.length - 1]));
  }
}
