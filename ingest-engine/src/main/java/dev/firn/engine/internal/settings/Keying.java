package dev.firn.engine.internal.settings;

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
public record Keying(List<String> columns, Optional<String> versionColumn, Duration window) {
  public static final Keying BY_SOURCE =
      new Keying(List.of(), Optional.empty(), Duration.ofDays(7));

  static Keying read(Node rule) {
    Optional<Node> version = rule.find("version-column");
    Optional<Node> window = rule.find("version-window");
    if (window.isPresent() && version.isEmpty()) {
      throw window.get().error("needs version-column");
    }
    return new Keying(
        rule.find("key").map(Keying::columns).orElse(List.of()),
        version.map(Node::text),
        window.map(Node::duration).orElse(BY_SOURCE.window));
  }

  private static List<String> columns(Node key) {
    List<String> names =
        key.value() instanceof String name
            ? List.of(name)
            : key.elements().stream().map(Node::text).toList();
    if (names.isEmpty() || Set.copyOf(names).size() < names.size()) {
      throw key.error("must name one or more columns, each once");
    }
    return names;
  }
}
