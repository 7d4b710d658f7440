package dev.firn.source.config;

import dev.firn.catalog.table.FirnColumns;
import dev.firn.columnar.batch.RowEventType;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;

/**
 * What a table's rows stand for, and how they are written.
 *
 * @param append whether each row is an event, rather than a row of the source
 * @param events the events that such a table takes
 */
public record WriteMode(
    boolean append,
    Set<RowEventType> events,
    boolean metadataColumns,
    boolean copyOnWrite,
    KeyRule keyRule) {
  public static final WriteMode PLAIN =
      new WriteMode(false, Set.of(RowEventType.values()), false, false, KeyRule.BY_SOURCE);

  public static WriteMode read(ConfigNode rule) {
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
    return new WriteMode(
        append,
        rule.find("operations").map(node -> events(node, append)).orElse(PLAIN.events),
        rule.find("metadata-columns").map(ConfigNode::flag).orElse(false),
        is(rule, "write", "merge-on-read", "copy-on-write"),
        KeyRule.read(rule));
  }

  /** Whether a column is one of Firn's own that tell when the source made a change. */
  public boolean isOriginColumn(String column) {
    return metadataColumns
        && (column.equals(FirnColumns.LSN) || column.equals(FirnColumns.ORIGIN_TIME));
  }

  /** Whether a key of a rule has the other of its two values. */
  public static boolean is(ConfigNode rule, String key, String usual, String other) {
    return rule.find(key).filter(node -> node.oneOf(usual, other).equals(other)).isPresent();
  }

  private static Set<RowEventType> events(ConfigNode operations, boolean append) {
    if (!append) {
      throw operations.error(
          "needs mode: append, as a table that skips changes is not equal to its source. To keep"
              + " deleted rows, use deletes: soft");
    }
    if (operations.elements().isEmpty()) {
      throw operations.error("is empty. Leave it out to keep every event");
    }
    Set<RowEventType> events = EnumSet.noneOf(RowEventType.class);
    for (ConfigNode operation : operations.elements()) {
      events.addAll(
          switch (operation.oneOf("read", "create", "insert", "update", "delete", "truncate")) {
            case "read" -> Set.of(RowEventType.READ);
            case "update" -> Set.of(RowEventType.UPDATE_PREIMAGE, RowEventType.UPDATE_POSTIMAGE);
            case "delete" -> Set.of(RowEventType.DELETE);
            case "truncate" -> Set.of(RowEventType.TRUNCATE);
            default -> Set.of(RowEventType.CREATE);
          });
    }
    return Set.copyOf(events);
  }
}
