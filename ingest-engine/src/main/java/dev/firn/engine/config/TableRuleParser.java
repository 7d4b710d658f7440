package dev.firn.engine.config;

import static java.util.Objects.requireNonNull;

import dev.firn.source.config.ConfigNode;
import dev.firn.source.config.SchemaCompatibility;
import dev.firn.source.config.TableRule;
import dev.firn.source.support.NameSuggestions;
import dev.firn.source.table.Mask;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.transforms.Transforms;

/** Reads the {@code tables} of a pipeline file. */
final class TableRuleParser {
  private static final Pattern BY_TIME =
      Pattern.compile("(?i)(year|month|day|hour)\\(\\s*(.+?)\\s*\\)");
  private static final Pattern BY_WIDTH =
      Pattern.compile(
          "(?i)(bucket|truncate)\\(\\s*(?:(?<count>[1-9]\\d{0,8})\\s*,\\s*(?<after>.+?)|(?<before>.+?)\\s*,\\s*(?<width>[1-9]\\d{0,8}))\\s*\\)");

  private TableRuleParser() {}

  static List<TableRule> read(
      ConfigNode root, SchemaCompatibility compatibility, Optional<Mask> keyedMask) {
    Optional<ConfigNode> tables = root.find("tables");
    if (tables.isEmpty() && root.entries().containsKey("tables")) {
      throw requireNonNull(root.entries().get("tables"))
          .error("has no rule. Leave it out to follow every table");
    }
    if (tables.isEmpty()) {
      return List.of(TableRule.plain("*", null, compatibility, root.file()));
    }
    if (tables.get().elements().isEmpty()) {
      throw tables.get().error("is empty. Leave it out to follow every table");
    }
    List<TableRule> rules =
        tables.get().elements().stream()
            .map(entry -> rule(entry, compatibility, keyedMask))
            .toList();
    ShadowedRuleCheck.check(rules);
    return rules;
  }

  static SchemaCompatibility compatibility(ConfigNode parent, SchemaCompatibility otherwise) {
    return parent
        .find("compatibility")
        .map(node -> node.oneOf("backward", "forward", "full", "none"))
        .map(name -> SchemaCompatibility.valueOf(name.toUpperCase(Locale.ROOT)))
        .orElse(otherwise);
  }

  private static TableRule rule(
      ConfigNode entry, SchemaCompatibility compatibility, Optional<Mask> keyedMask) {
    entry.allowKeys(
        "match",
        "to",
        "key",
        "version-column",
        "version-window",
        "partition-by",
        "columns",
        "new-columns",
        "mode",
        "history",
        "operations",
        "metadata-columns",
        "write",
        "merge",
        "deletes",
        "shared",
        "compatibility",
        "properties");
    ConfigNode match = entry.require("match");
    if (!match.text().matches("(?s).*[.*].*")) {
      throw match.error(
          "needs the schema too. Did you mean \"public.%s\"?".formatted(match.text()));
    }
    Set<TableRule.MergeRule> merging = EnumSet.noneOf(TableRule.MergeRule.class);
    if (entry.selects("merge", "replace", "non-null")) {
      merging.add(TableRule.MergeRule.NULL_KEEPS_VALUE);
    }
    if (entry.selects("deletes", "hard", "soft")) {
      merging.add(TableRule.MergeRule.SOFT_DELETES);
    }

    return new TableRule(
        match.text(),
        entry.find("to").map(to -> target(to, match.text())).orElse(null),
        entry.find("partition-by").stream()
            .flatMap(node -> node.elements().stream())
            .map(TableRuleParser::term)
            .distinct()
            .toList(),
        ColumnRuleParser.read(entry, keyedMask),
        entry.selects("new-columns", "hold", "include"),
        WriteModeParser.read(entry),
        merging,
        entry.find("shared").map(ConfigNode::flag).orElse(false),
        compatibility(entry, compatibility),
        entry.find("properties").map(TableRuleParser::properties).orElse(Map.of()),
        entry.origin());
  }

  private static TableIdentifier target(ConfigNode to, String match) {
    if (!to.text().matches("[a-z0-9_]+\\.[a-z0-9_]+") || to.text().startsWith("firn_meta.")) {
      throw to.error(
          "must be namespace.table, in lower-case letters, digits and underscores, outside"
              + " firn_meta");
    }
    if (match.contains("*") || match.contains("?")) {
      throw to.error("names one table, so match must name one too");
    }
    return TableIdentifier.parse(to.text());
  }

  private static TableRule.PartitionTerm term(ConfigNode node) {
    String text = node.text().strip();
    Matcher time = BY_TIME.matcher(text);
    Matcher sized = BY_WIDTH.matcher(text);
    if (time.matches()) {
      return new TableRule.PartitionTerm(
          time.group(2), Transforms.fromString(time.group(1).toLowerCase(Locale.ROOT)));
    }
    if (sized.matches()) {
      boolean sizeFirst = sized.group("count") != null;
      String transform =
          sized.group(1).toLowerCase(Locale.ROOT)
              + "["
              + sized.group(sizeFirst ? "count" : "width")
              + "]";
      return new TableRule.PartitionTerm(
          sized.group(sizeFirst ? "after" : "before"), Transforms.fromString(transform));
    }
    if (text.matches("\\w+\\(.*")) {
      throw node.error(
          "must be a column, or year, month, day or hour of one, or \"bucket(16, column)\" or"
              + " \"truncate(10, column)\" in quotes."
              + NameSuggestions.hint(
                  text.substring(0, text.indexOf('(')),
                  List.of("year", "month", "day", "hour", "bucket", "truncate")));
    }
    return new TableRule.PartitionTerm(text, Transforms.identity());
  }

  private static Map<String, String> properties(ConfigNode node) {
    Map<String, String> properties = new HashMap<>();
    node.entries().forEach((key, value) -> properties.put(key, property(key, value)));
    return properties;
  }

  private static String property(String key, ConfigNode value) {
    if (key.startsWith("firn.") || TableProperties.RESERVED_PROPERTIES.contains(key)) {
      throw value.error("is reserved");
    }
    return switch (key) {
      case TableProperties.WRITE_TARGET_FILE_SIZE_BYTES,
          TableProperties.PARQUET_ROW_GROUP_SIZE_BYTES ->
          Long.toString(value.number(1024, 1L << 40));
      case TableProperties.PARQUET_PAGE_ROW_LIMIT -> Long.toString(value.number(1, 1 << 20));
      case TableProperties.PARQUET_COMPRESSION_LEVEL -> Long.toString(value.number(1, 22));
      case TableProperties.PARQUET_COMPRESSION ->
          value.oneOf("zstd", "snappy", "gzip", "uncompressed");
      default -> value.text();
    };
  }
}
