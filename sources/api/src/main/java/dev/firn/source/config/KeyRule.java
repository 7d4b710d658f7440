package dev.firn.source.config;

import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * How events tell which row they mean, and which of two is the later.
 *
 * @param columns the key's; none leaves it to the events
 * @param window for how long the version of a deleted row is remembered
 */
public record KeyRule(List<String> columns, Optional<String> versionColumn, Duration window) {
  public static final KeyRule BY_SOURCE =
      new KeyRule(List.of(), Optional.empty(), Duration.ofDays(7));

  static KeyRule read(ConfigNode rule) {
    Optional<ConfigNode> version = rule.find("version-column");
    Optional<ConfigNode> window = rule.find("version-window");
    if (window.isPresent() && version.isEmpty()) {
      throw window.get().error("needs version-column");
    }
    return new KeyRule(
        rule.find("key").map(KeyRule::columns).orElse(List.of()),
        version.map(ConfigNode::text),
        window.map(ConfigNode::duration).orElse(BY_SOURCE.window));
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
