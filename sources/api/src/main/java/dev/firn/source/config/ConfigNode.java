package dev.firn.source.config;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.FirnException;
import dev.firn.source.support.NameSuggestions;
import java.nio.file.Path;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A value in the pipeline file that knows its line and key, so that every complaint can name them.
 * Each accessor throws {@code BadSettings} if the value is not of its kind.
 *
 * @param value a string, a list of nodes, a map of nodes, or null where the key has no value
 */
public record ConfigNode(String file, int line, String key, @Nullable Object value) {
  private static final Pattern QUANTITY =
      Pattern.compile("(\\d{1,12}(?:\\.\\d{1,6})?)\\s*([a-z]*)");
  private static final Map<String, Long> MILLISECONDS =
      Map.of("ms", 1L, "s", 1000L, "m", 60_000L, "min", 60_000L, "h", 3_600_000L, "d", 86_400_000L);
  private static final Map<String, Long> BYTES =
      Map.of("b", 1L, "kb", 1L << 10, "mb", 1L << 20, "gb", 1L << 30, "tb", 1L << 40);

  /** JSON as nodes, which have no lines. */
  public static ConfigNode of(String origin, String key, JsonNode json) {
    if (json.isObject()) {
      Map<String, ConfigNode> entries = new LinkedHashMap<>();
      json.forEachEntry(
          (name, value) ->
              entries.put(name, of(origin, key.isEmpty() ? name : key + "." + name, value)));
      return new ConfigNode(origin, 0, key, entries);
    }
    if (json.isArray()) {
      return new ConfigNode(
          origin,
          0,
          key,
          IntStream.range(0, json.size())
              .mapToObj(i -> of(origin, key + "[" + i + "]", json.get(i)))
              .toList());
    }
    return new ConfigNode(origin, 0, key, json.isNull() ? null : json.asText());
  }

  public JsonNode toJson() {
    JsonNodeFactory json = JsonNodeFactory.instance;
    if (value instanceof Map<?, ?>) {
      ObjectNode object = json.objectNode();
      entries().forEach((name, node) -> object.set(name, node.toJson()));
      return object;
    }
    if (value instanceof List<?>) {
      return json.arrayNode().addAll(elements().stream().map(ConfigNode::toJson).toList());
    }
    if (!(value instanceof String text)) {
      return json.nullNode();
    }
    if (text.matches("true|false")) {
      return json.booleanNode(Boolean.parseBoolean(text));
    }
    return text.matches("0|[1-9]\\d{0,14}")
        ? json.numberNode(Long.parseLong(text))
        : json.textNode(text);
  }

  /** This mapping with other entries. */
  public ConfigNode with(Map<String, ConfigNode> entries) {
    return new ConfigNode(file, line, key, entries);
  }

  public String origin() {
    return line == 0 ? file : file + ", line " + line;
  }

  /**
   * An error to throw, which names the file, line and key. The complaint follows the key, as in
   * "must be a list".
   */
  public FirnException error(String complaint) {
    String subject = key.isEmpty() ? "the file" : key;
    String end = complaint.endsWith("?") || complaint.endsWith(".") ? "" : ".";
    return new FirnException.BadSettings(origin() + ": " + subject + " " + complaint + end);
  }

  public Map<String, ConfigNode> entries() {
    if (!(value instanceof Map<?, ?> map)) {
      throw error("must be a mapping of keys to values");
    }
    Map<String, ConfigNode> entries = new LinkedHashMap<>();
    map.forEach((name, node) -> entries.put((String) name, (ConfigNode) node));
    return entries;
  }

  public List<ConfigNode> elements() {
    if (!(value instanceof List<?> list)) {
      throw error("must be a list");
    }
    return list.stream().map(ConfigNode.class::cast).toList();
  }

  /** Refuses any other key of this mapping, and suggests the nearest of these. */
  public void allowKeys(String... keys) {
    List<String> valid = List.of(keys);
    entries()
        .forEach(
            (name, node) -> {
              if (!valid.contains(name)) {
                throw node.error(
                    "is not a known key.%s The keys here are %s"
                        .formatted(NameSuggestions.hint(name, valid), String.join(", ", valid)));
              }
            });
  }

  /** A key with no value counts as left out. */
  public Optional<ConfigNode> find(String name) {
    return Optional.ofNullable(entries().get(name)).filter(node -> node.value != null);
  }

  /**
   * A key's text. An empty one counts as left out, because a variable that is not set gives that.
   */
  public Optional<String> findText(String name) {
    return find(name).map(ConfigNode::text).filter(text -> !text.isEmpty());
  }

  public ConfigNode require(String name) {
    return find(name).orElseThrow(() -> error("needs a value for the key " + name));
  }

  public String text() {
    if (!(value instanceof String text)) {
      throw error("must be a single value");
    }
    return text;
  }

  /** The text in lower case, which must be one of the choices. */
  public String oneOf(String... choices) {
    String choice = text().toLowerCase(Locale.ROOT);
    if (!List.of(choices).contains(choice)) {
      throw error(
          "cannot be \"%s\".%s It can be %s"
              .formatted(
                  text(),
                  NameSuggestions.hint(choice, List.of(choices)),
                  String.join(", ", choices)));
    }
    return choice;
  }

  /** Whether a key with two possible values is set to the one that is not its default. */
  public boolean selects(String name, String usual, String other) {
    return find(name).map(node -> node.oneOf(usual, other)).orElse(usual).equals(other);
  }

  public boolean flag() {
    return oneOf("true", "false").equals("true");
  }

  public long number(long min, long max) {
    String digits = text().replace("_", "");
    if (!digits.matches("\\d{1,18}")
        || Long.parseLong(digits) < min
        || Long.parseLong(digits) > max) {
      throw error("must be a whole number from %d to %d, not \"%s\"".formatted(min, max, text()));
    }
    return Long.parseLong(digits);
  }

  public Duration duration() {
    return parseDuration(text())
        .orElseThrow(
            () ->
                error(
                    "must be a time above zero with a unit, such as 500ms, 10s, 5m or 1h, not \"%s\""
                        .formatted(text())));
  }

  public long bytes() {
    return quantity(text(), BYTES)
        .orElseThrow(
            () ->
                error(
                    "must be a size with a unit, such as 500MB or 100GB, not \"%s\""
                        .formatted(text())));
  }

  /** A rate such as {@code 50MB/s}. */
  public long bytesPerSecond() {
    Matcher rate = Pattern.compile("(.*)/\\s*[sS]\\s*").matcher(text());
    return quantity(rate.matches() ? rate.group(1) : "", BYTES)
        .filter(bytes -> bytes >= 1024)
        .orElseThrow(
            () ->
                error(
                    "must be a size per second of at least 1KB/s, such as 50MB/s, not \"%s\". Leave it out for no limit"
                        .formatted(text())));
  }

  /** A path on this machine. A relative one starts from the folder. */
  public Path path(Path folder) {
    String text = text();
    if (text.isBlank() || text.contains("://") || text.contains("\0")) {
      throw error("must be a path on this machine");
    }
    return folder
        .resolve(text.startsWith("~/") ? System.getProperty("user.home") + text.substring(1) : text)
        .normalize();
  }

  public static Optional<Duration> parseDuration(String text) {
    return quantity(text, MILLISECONDS).filter(millis -> millis > 0).map(Duration::ofMillis);
  }

  private static Optional<Long> quantity(String text, Map<String, Long> units) {
    Matcher matcher = QUANTITY.matcher(text.strip().toLowerCase(Locale.ROOT));
    return Optional.ofNullable(matcher.matches() ? units.get(matcher.group(2)) : null)
        .map(unit -> Math.round(Double.parseDouble(matcher.group(1)) * unit));
  }
}
