package dev.firn.engine.internal.events;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.engine.internal.events.format.Moment;
import dev.firn.engine.internal.source.Json;
import java.util.Comparator;
import java.util.Locale;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * What is remembered of the order of a table's events. It is stored in the table's fingerprint, so
 * it commits with the table's position, and its JSON form is part of Firn's state format.
 */
final class HistoryState {
  /** Those in which the table has had rows. */
  final Set<Lane> lanes =
      new TreeSet<>(Comparator.comparing(Lane::topic).thenComparingInt(Lane::partition));

  /** The earliest and the latest of the events that have made its rows. */
  @Nullable Moment oldest;

  @Nullable Moment latest;
  @Nullable FreshStart start;

  /** Since the start: the latest change, row of a snapshot, and end of a snapshot. */
  @Nullable EventMark change;

  @Nullable EventMark row;
  @Nullable EventMark end;

  /** The earliest change since the start. */
  @Nullable EventMark firstChange;

  /** Whether the snapshot has ended with a row of another table. */
  boolean endedElsewhere;

  /** Whether the table has rows from before the start. */
  boolean stale;

  /** Whether events are being left out, which only a replacement of all rows makes up for. */
  boolean frozen;

  /** The latest event after which the table's rows are not known, and what it was. */
  @Nullable EventMark loss;

  String lossReason = "";

  /** Whether the table had rows for that event to affect, and whether the start follows it. */
  boolean damaged;

  boolean mending;

  /** Takes a missing node for a table that has rows of which nothing is remembered. */
  static HistoryState fromJson(JsonNode json) {
    HistoryState state = new HistoryState();
    state.oldest = json.isMissingNode() ? Moment.BEGINNING : moment(json.path("oldest"));
    state.latest = moment(json.path("latest"));
    json.path("lanes")
        .forEachEntry(
            (topic, partitions) ->
                partitions.forEach(each -> state.lanes.add(new Lane(topic, each.asInt()))));
    JsonNode start = json.path("start");
    EventMark mark = mark(start.path("mark"));
    if (mark != null) {
      state.start =
          new FreshStart(
              FreshStart.Kind.valueOf(start.path("kind").asText().toUpperCase(Locale.ROOT)),
              mark,
              moment(start.path("after")),
              start.path("position").asText(),
              start.path("place").asText(),
              start.path("rewinds").asBoolean());
    }
    state.change = mark(json.path("change"));
    state.firstChange = mark(json.path("first-change"));
    state.row = mark(json.path("row"));
    state.end = mark(json.path("end"));
    state.loss = mark(json.path("loss"));
    state.lossReason = json.path("loss-reason").asText();
    state.endedElsewhere = json.has("ended-elsewhere");
    state.stale = json.has("stale");
    state.frozen = json.has("frozen");
    state.damaged = json.has("damaged");
    state.mending = json.has("mending");
    return state;
  }

  ObjectNode toJson() {
    ObjectNode json = Json.object();
    for (Lane lane : lanes) {
      json.withObjectProperty("lanes").withArrayProperty(lane.topic()).add(lane.partition());
    }
    put(json, "oldest", oldest);
    put(json, "latest", latest);
    if (start != null) {
      ObjectNode node =
          json.putObject("start")
              .put("kind", start.kind().name().toLowerCase(Locale.ROOT))
              .put("rewinds", start.rewinds());
      node.put("position", start.position()).put("place", start.place());
      put(node, "mark", start.mark());
      put(node, "after", start.after());
    }
    put(json, "change", change);
    put(json, "first-change", firstChange);
    put(json, "row", row);
    put(json, "end", end);
    put(json, "loss", loss);
    if (loss != null) {
      json.put("loss-reason", lossReason);
    }
    flag(json, "ended-elsewhere", endedElsewhere);
    flag(json, "stale", stale);
    flag(json, "frozen", frozen);
    flag(json, "damaged", damaged);
    flag(json, "mending", mending);
    return json;
  }

  boolean hasLaneBesides(Lane lane) {
    return lanes.size() > (lanes.contains(lane) ? 1 : 0);
  }

  private static @Nullable Moment moment(JsonNode json) {
    return json.isArray() ? new Moment(json.path(0).asLong(), json.path(1).asLong()) : null;
  }

  private static @Nullable EventMark mark(JsonNode json) {
    Moment moment = moment(json);
    return moment == null
        ? null
        : new EventMark(new Lane(json.path(2).asText(), json.path(3).asInt()), moment);
  }

  private static void put(ObjectNode json, String name, @Nullable Moment moment) {
    if (moment != null) {
      json.putArray(name).add(moment.millis()).add(moment.tiebreak());
    }
  }

  private static void put(ObjectNode json, String name, @Nullable EventMark mark) {
    if (mark != null) {
      put(json, name, mark.moment());
      json.withArrayProperty(name).add(mark.lane().topic()).add(mark.lane().partition());
    }
  }

  private static void flag(ObjectNode json, String name, boolean set) {
    if (set) {
      json.put(name, true);
    }
  }
}
