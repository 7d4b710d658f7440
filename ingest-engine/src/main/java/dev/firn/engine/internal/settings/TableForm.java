package dev.firn.engine.internal.settings;

import dev.firn.feed.internal.Event;
import dev.firn.feed.internal.FirnColumns;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;

/**
 * What a table's rows stand for, and how they are written.
 *
 * @param append whether each row is an event, rather than a row of the source
 * @param events the events that such a table takes
 */
public record TableForm(
    boolean append,
    Set<Event> events,
    boolean metadataColumns,
    boolean copyOnWrite,
    Keying keying) {
  public static final TableForm PLAIN =
      new TableForm(false, Set.of(Event.values()), false, false, Keying.BY_SOURCE);

  static TableForm read(Node rule) {
    boolean append = is(rule, "mode", "upsert", "append");
    for (String key :
        append ? List.of("merge", "deletes", "shared", "version-column") : List.<String>of()) {
      rule.find(key)
          .ifPresent(
              node -> {
                throw node.error(
                    "cannot go with mode: append, which keeps every event and merges none");
              });
    }
    return new TableForm(
        append,
        rule.find("operations").map(node -> events(node, append)).orElse(PLAIN.events),
        rule.find("metadata-columns").map(Node::flag).orElse(false),
        is(rule, "write", "merge-on-read", "copy-on-write"),
        Keying.read(rule));
  }

  /** Whether a column is one of Firn's own that tell when the source made a change. */
  public boolean isStamp(String column) {
    return metadataColumns
        && (column.equals(FirnColumns.LSN) || column.equals(FirnColumns.ORIGIN_TIME));
  }

  /** Whether a key of a rule has the other of its two values. */
  static boolean is(Node rule, String key, String usual, String other) {
    return rule.find(key).filter(node -> node.oneOf(usual, other).equals(other)).isPresent();
  }

  private static Set<Event> events(Node operations, boolean append) {
    if (!append) {
      throw operations.error(
          "needs mode: append, as a table that skips changes is not equal to its source. To keep"
              + " deleted rows, use deletes: soft");
    }
    if (operations.elements().isEmpty()) {
      throw operations.error("is empty. Leave it out to keep every event");
    }
    Set<Event> events = EnumSet.noneOf(Event.class);
    for (Node operation : operations.elements()) {
      events.addAll(
          switch (operation.oneOf("read", "create", "insert", "update", "delete", "truncate")) {
            case "read" -> Set.of(Event.READ);
            case "update" -> Set.of(Event.UPDATE_PREIMAGE, Event.UPDATE_POSTIMAGE);
            case "delete" -> Set.of(Event.DELETE);
            case "truncate" -> Set.of(Event.TRUNCATE);
            default -> Set.of(Event.CREATE);
          });
    }
    return Set.copyOf(events);
  }
}
