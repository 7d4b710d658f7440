package dev.firn.engine.internal.notify;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.source.support.JsonTrees;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Locale;

/**
 * What the receiver is told. A parked table's reason may name a row, and a failure may quote the
 * server, so this has no place for either: its sentences are fixed, and take only names.
 *
 * @param table its name in the lake, or empty
 * @param column its name in the source, or empty
 */
record Notification(Kind kind, String table, String column) {
  static final Notification GAP = new Notification(Kind.GAP, "", "");
  static final Notification FAILING = new Notification(Kind.FAILING, "", "");
  static final Notification RECOVERED = new Notification(Kind.RECOVERED, "", "");

  /** What has happened. The labels are sent, and stored. */
  enum Kind {
    PARKED,
    HELD,
    GAP,
    FAILING,
    RECOVERED;

    String label() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  static Notification parked(String table) {
    return new Notification(Kind.PARKED, table, "");
  }

  static Notification held(String table, String column) {
    return new Notification(Kind.HELD, table, column);
  }

  String toJson(String pipeline, Instant time) {
    ObjectNode json =
        JsonTrees.object()
            .put("text", "Firn pipeline " + pipeline + ": " + sentences())
            .put("event", kind.label())
            .put("pipeline", pipeline)
            .put("time", time.truncatedTo(ChronoUnit.SECONDS).toString());
    if (!table.isEmpty()) {
      json.put("table", table);
    }
    if (!column.isEmpty()) {
      json.put("column", column);
    }
    return json.toString();
  }

  private String sentences() {
    return switch (kind) {
      case PARKED ->
          "the table %s is parked, and takes no changes. The other tables go on. For the cause and the next command: firn status"
              .formatted(quoted(table));
      case HELD ->
          "the column %s of %s is held out of the lake, until the pipeline file names it under columns. For the cause: firn status"
              .formatted(quoted(column), quoted(table));
      case GAP ->
          "there is a gap in the source's log, and no table takes changes. For the cause: firn"
              + " status. To go on: firn recopy --all";
      case FAILING ->
          "it is failing, and the lake is falling behind. The cause is in its log. Try: firn check";
      case RECOVERED -> "it has recovered, and takes changes again.";
    };
  }

  /** Chat services read markup in {@code text}, by which a name could ping a channel or link. */
  private static String quoted(String name) {
    return "`"
        + name.replace("&", "&amp;")
            .replace("<", "&lt;")
            .replace(">", "&gt;")
            .replaceAll("[`\\p{Cc}\\p{Cf}\\p{Zl}\\p{Zp}]", "?")
        + "`";
  }
}
