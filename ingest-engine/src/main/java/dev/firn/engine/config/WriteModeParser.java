package dev.firn.engine.config;

import dev.firn.columnar.batch.RowEventType;
import dev.firn.source.config.ConfigNode;
import dev.firn.source.config.KeyRule;
import dev.firn.source.config.WriteMode;
import java.util.EnumSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** Reads the keys of a table's rule that say how its rows are written and identified. */
final class WriteModeParser {
  private WriteModeParser() {}

  static WriteMode read(ConfigNode rule) {
    boolean append = rule.selects("mode", "upsert", "append");
    for (String key : List.of("merge", "deletes", "shared", "version-column")) {
      if (append && rule.find(key).isPresent()) {
        throw rule.require(key)
            .error("cannot go with mode: append, which keeps every event and merges none");
      }
    }
    return new WriteMode(
        append,
        rule.find("operations").map(node -> events(node, append)).orElse(WriteMode.PLAIN.events()),
        rule.find("metadata-columns").map(ConfigNode::flag).orElse(false),
        rule.selects("write", "merge-on-read", "copy-on-write"),
        keyRule(rule),
        history(rule, append));
  }

  private static boolean history(ConfigNode rule, boolean append) {
    if (!rule.find("history").map(ConfigNode::flag).orElse(false)) {
      return false;
    }
    ConfigNode history = rule.require("history");
    if (append) {
      throw history.error(
          "cannot go with mode: append, whose table has every event and no current rows. Use one"
              + " of the two");
    }
    if (rule.find("shared").map(ConfigNode::flag).orElse(false)) {
      throw history.error(
          "cannot go with shared: true, as the changes of several pipelines have no common order."
              + " Give each pipeline a table of its own");
    }
    if (rule.find("version-column").isPresent()) {
      throw history.error(
          "cannot go with version-column, as periods follow the log's order, and such a table's"
              + " changes come in any order. To keep every event, use mode: append");
    }
    return true;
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

  private static KeyRule keyRule(ConfigNode rule) {
    Optional<ConfigNode> version = rule.find("version-column");
    Optional<ConfigNode> window = rule.find("version-window");
    if (window.isPresent() && version.isEmpty()) {
      throw window.get().error("needs version-column");
    }
    return new KeyRule(
        rule.find("key").map(WriteModeParser::columns).orElse(List.of()),
        version.map(ConfigNode::text),
        window.map(ConfigNode::duration).orElse(KeyRule.BY_SOURCE.window()));
  }

  private static List<String> columns(ConfigNode key) {
    List<String> names =
        key.value() instanceof String name
            ? List.of(name)
            : key.elements().stream().map(ConfigNode::text).toList();
    if (names.isEmpty() || Set.copyOf(names).size() < names.size()) {
      throw key.error("must name one or more columns, each once");
    }
    return names;
  }
}
