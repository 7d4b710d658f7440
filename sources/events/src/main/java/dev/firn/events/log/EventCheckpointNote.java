package dev.firn.events.log;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.TableName;
import java.util.Comparator;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * What an event source stores with a checkpoint. Its JSON form is part of Firn's state format.
 *
 * @param kind of the log, such as Kafka or files
 * @param since the first generation of that kind
 * @param log what the log itself stores
 * @param seenTables the tables of which events have been read, whether a rule matched them or not
 * @param unstartedTables an array of those whose first event was bad; may be a missing node
 * @param topicTables the tables of the topics that are not named for them; may be a missing node
 * @param topicTablesSince the offsets from which that tells of every record; empty if of none
 */
public record EventCheckpointNote(
    String kind,
    long since,
    JsonNode log,
    Set<TableName> seenTables,
    JsonNode unstartedTables,
    JsonNode topicTables,
    String topicTablesSince) {
  public static final Comparator<TableName> BY_NAME =
      Comparator.comparing(TableName::schema).thenComparing(TableName::table);

  private static final int FORMAT = 1;

  public static EventCheckpointNote fromJson(String text) {
    JsonNode json = JsonTrees.versioned(text, FORMAT, "kind");
    return new EventCheckpointNote(
        json.path("kind").asText(),
        json.path("since").asLong(),
        json.path("log"),
        readNames(json.path("met")),
        json.path("unstarted"),
        json.path("topics"),
        json.path("topics-since").asText());
  }

  public static Set<TableName> readNames(JsonNode array) {
    return Set.copyOf(
        JsonTrees.list(array, name -> new TableName(name.path(0).asText(), name.path(1).asText())));
  }

  public static void writeNames(Set<TableName> names, ArrayNode array) {
    names.stream()
        .sorted(BY_NAME)
        .forEach(table -> array.addArray().add(table.schema()).add(table.table()));
  }

  /** For a Flink job, which reads on without noting the tables of topics. */
  public EventCheckpointNote withSeenTables(Set<TableName> more) {
    return new EventCheckpointNote(
        kind,
        since,
        log,
        Stream.concat(seenTables.stream(), more.stream()).collect(Collectors.toSet()),
        unstartedTables,
        topicTables,
        "");
  }

  public EventCheckpointNote withLog(JsonNode newLog) {
    return new EventCheckpointNote(
        kind, since, newLog, seenTables, unstartedTables, topicTables, topicTablesSince);
  }

  public String toJson() {
    ObjectNode json = JsonTrees.versioned(FORMAT).put("kind", kind).put("since", since);
    json.set("log", log);
    writeNames(seenTables, json.putArray("met"));
    if (!unstartedTables.isEmpty()) {
      json.set("unstarted", unstartedTables);
    }
    if (!topicTables.isEmpty()) {
      json.set("topics", topicTables);
    }
    if (!topicTablesSince.isEmpty()) {
      json.put("topics-since", topicTablesSince);
    }
    return json.toString();
  }
}
