package dev.firn.engine.internal.events;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.engine.internal.source.Json;
import dev.firn.engine.internal.source.TableName;
import java.util.Comparator;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * What an event source stores with a checkpoint. Its JSON form is part of Firn's state format.
 *
 * @param kind of the log
 * @param since the first generation of that kind
 * @param log the log's own note
 * @param met the tables of which events have been passed, whether they were wanted or not
 */
public record Note(String kind, long since, JsonNode log, Set<TableName> met) {
  static final Comparator<TableName> BY_NAME =
      Comparator.comparing(TableName::schema).thenComparing(TableName::table);

  private static final int FORMAT = 1;

  public static Note fromJson(String text) {
    JsonNode json = Json.stamped(text, FORMAT, "kind");
    return new Note(
        json.path("kind").asText(),
        json.path("since").asLong(),
        json.path("log"),
        readNames(json.path("met")));
  }

  public static Set<TableName> readNames(JsonNode array) {
    return Set.copyOf(
        Json.list(array, name -> new TableName(name.path(0).asText(), name.path(1).asText())));
  }

  public static void writeNames(Set<TableName> names, ArrayNode array) {
    names.stream()
        .sorted(BY_NAME)
        .forEach(table -> array.addArray().add(table.schema()).add(table.table()));
  }

  public Note meeting(Set<TableName> more) {
    return new Note(
        kind, since, log, Stream.concat(met.stream(), more.stream()).collect(Collectors.toSet()));
  }

  public Note withLog(JsonNode newLog) {
    return new Note(kind, since, newLog, met);
  }

  public String toJson() {
    ObjectNode json = Json.stamped(FORMAT).put("kind", kind).put("since", since);
    json.set("log", log);
    writeNames(met, json.putArray("met"));
    return json.toString();
  }
}
