package dev.firn.events.history;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.events.format.EventTime;
import dev.firn.source.support.JsonTrees;
import java.util.Comparator;
import java.util.Locale;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * What is remembered of the order of a table's events. It is stored in the table's fingerprint, so
 * it commits with the table's position, and its JSON form is part of Firn's state format.
 */
final class TableHistoryState {
  /** The partitions in which the table has had rows. */
  final Set<LogPartition> partitions =
      new TreeSet<>(
          Comparator.comparing(LogPartition::topic).thenComparingInt(LogPartition::number));

  /** The earliest and the latest of the events that have made its rows. */
  @Nullable EventTime oldest;

  @Nullable EventTime latest;
  @Nullable TableReset start;

  /**
   * Since the reset: the latest change, the latest snapshot row, and the latest end of a snapshot.
   */
  @Nullable PartitionTime lastChange;

  @Nullable PartitionTime lastSnapshotRow;
  @Nullable PartitionTime snapshotEnd;

  /** The earliest change since the reset. */
  @Nullable PartitionTime firstChange;

  /** Whether the snapshot has ended with a row of another table. */
  boolean endedElsewhere;

  /** Whether the table has rows from before the reset. */
  boolean stale;

  /** Whether events are being skipped, so that only a rebuild can make the table right. */
  boolean frozen;

  /** The latest event after which the table's rows are not known, and what it was. */
  @Nullable PartitionTime loss;

  String lossReason = "";

  /** Whether the table had rows for that event to affect, and whether a reset has followed it. */
  boolean damaged;

  boolean resetAfterLoss;

  /**
   * @param json a missing node for a table that has rows but no stored history
   */
  static TableHistoryState fromJson(JsonNode json) {
    TableHistoryState state = new TableHistoryState();
    state.oldest = json.isMissingNode() ? EventTime.BEGINNING : moment(json.path("oldest"));
    state.latest = moment(json.path("latest"));
    json.path("lanes")
        .forEachEntry(
            (topic, partitions) ->
                partitions.forEach(
                    each -> state.partitions.add(new LogPartition(topic, each.asInt()))));
    JsonNode start = json.path("start");
    PartitionTime at = mark(start.path("mark"));
    if (at != null) {
      state.start =
          new TableReset(
              TableReset.Kind.valueOf(start.path("kind").asText().toUpperCase(Locale.ROOT)),
              at,
              moment(start.path("after")),
              start.path("position").asText(),
              start.path("place").asText(),
              start.path("rewinds").asBoolean());
    }
    state.lastChange = mark(json.path("change"));
    state.firstChange = mark(json.path("first-change"));
    state.lastSnapshotRow = mark(json.path("row"));
    state.snapshotEnd = mark(json.path("end"));
    state.loss = mark(json.path("loss"));
    state.lossReason = json.path("loss-reason").asText();
    state.endedElsewhere = json.has("ended-elsewhere");
    state.stale = json.has("stale");
    state.frozen = json.has("frozen");
    state.damaged = json.has("damaged");
    state.resetAfterLoss = json.has("mending");
    return state;
  }

  ObjectNode toJson() {
    ObjectNode json = JsonTrees.object();
    for (LogPartition partition : partitions) {
      json.withObjectProperty("lanes").withArrayProperty(partition.topic()).add(partition.number());
    }
    put(json, "oldest", oldest);
    put(json, "latest", latest);
    if (start != null) {
      ObjectNode node =
          json.putObject("start")
              .put("kind", start.kind().name().toLowerCase(Locale.ROOT))
              .put("rewinds", start.rewinds());
      node.put("position", start.position()).put("place", start.location());
      put(node, "mark", start.at());
      put(node, "after", start.after());
    }
    put(json, "change", lastChange);
    put(json, "first-change", firstChange);
    put(json, "row", lastSnapshotRow);
    put(json, "end", snapshotEnd);
    put(json, "loss", loss);
    if (loss != null) {
      json.put("loss-reason", lossReason);
    }
    flag(json, "ended-elsewhere", endedElsewhere);
    flag(json, "stale", stale);
    flag(json, "frozen", frozen);
    flag(json, "damaged", damaged);
    flag(json, "mending", resetAfterLoss);
    return json;
  }

  boolean hasOtherPartition(LogPartition partition) {
    return partitions.size() > (partitions.contains(partition) ? 1 : 0);
  }

  private static @Nullable EventTime moment(JsonNode json) {
    return json.isArray() ? new EventTime(json.path(0).asLong(), json.path(1).asLong()) : null;
  }

  private static @Nullable PartitionTime mark(JsonNode json) {
    EventTime time = moment(json);
    return time == null
        ? null
        : new PartitionTime(new LogPartition(json.path(2).asText(), json.path(3).asInt()), time);
  }

  private static void put(ObjectNode json, String name, @Nullable EventTime time) {
    if (time != null) {
      json.putArray(name).add(time.millis()).add(time.tiebreak());
    }
  }

  private static void put(ObjectNode json, String name, @Nullable PartitionTime at) {
    if (at != null) {
      put(json, name, at.time());
      json.withArrayProperty(name).add(at.partition().topic()).add(at.partition().number());
    }
  }

  private static void flag(ObjectNode json, String name, boolean set) {
    if (set) {
      json.put(name, true);
    }
  }
}
