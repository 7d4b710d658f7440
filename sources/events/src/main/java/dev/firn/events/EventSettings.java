package dev.firn.events;

import dev.firn.catalog.FirnException;
import dev.firn.events.format.DebeziumOptions;
import dev.firn.events.format.EventFormat;
import dev.firn.events.internal.intent.LookupSettings;
import dev.firn.events.log.LogSettings;
import dev.firn.events.schema.DeadLetterTable;
import dev.firn.source.PipelineRules;
import dev.firn.source.Source;
import dev.firn.source.SourceContext;
import dev.firn.source.SourceSettings;
import dev.firn.source.config.ConfigNode;
import dev.firn.source.config.DeadLetterNaming;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.TreeSet;
import java.util.stream.Collectors;

/**
 * The {@code source} of a pipeline that reads events.
 *
 * @param table the table of events that name none
 * @param fillsNull whether what an update leaves out of a row that the lake lacks is null
 * @param rescuesConflicts whether a value of another kind than its column is rescued
 */
public record EventSettings(
    LogSettings log,
    String format,
    Optional<TableName> table,
    boolean deadLetters,
    Optional<LookupSettings> lookup,
    DebeziumOptions debezium,
    boolean fillsNull,
    boolean rescuesConflicts)
    implements SourceSettings {

  private static final List<String> COMMON_KEYS =
      List.of(
          "table",
          "on-bad-event",
          "on-missing-row",
          "on-type-conflict",
          "databases",
          "partial-snapshots",
          "lookup");

  /** Refuses any key but those of all event sources, and those of one kind of log. */
  public static void allowKeys(ConfigNode source, String... logKeys) {
    List<String> keys = new ArrayList<>(List.of("type", "format"));
    keys.addAll(List.of(logKeys));
    keys.addAll(COMMON_KEYS);
    source.allowKeys(keys.toArray(String[]::new));
  }

  /** Reads the keys that all event sources have. */
  public static EventSettings read(ConfigNode source, LogSettings log) {
    String format = source.require("format").oneOf(EventFormat.NAMES.toArray(String[]::new));
    boolean intents = format.equals("intent");
    if (!intents && source.find("lookup").isPresent()) {
      throw source.require("lookup").error("goes only with format: intent");
    }
    return new EventSettings(
        log,
        format,
        source.find("table").map(EventSettings::table),
        isSecond(source, "on-bad-event", "stop", "dead-letter").orElse(false),
        intents ? Optional.of(LookupSettings.read(source.require("lookup"))) : Optional.empty(),
        debezium(source, format),
        isSecond(source, "on-missing-row", "park", "fill-null").orElse(false),
        isSecond(source, "on-type-conflict", "retype", "rescue")
            .orElse(format.equals("mongodb-change-stream")));
  }

  /** Whether a key has the second of its two values; empty if it is not set. */
  private static Optional<Boolean> isSecond(
      ConfigNode source, String key, String first, String second) {
    return source.find(key).map(node -> node.oneOf(first, second).equals(second));
  }

  private static DebeziumOptions debezium(ConfigNode source, String format) {
    Optional<ConfigNode> databases = source.find("databases");
    Optional<ConfigNode> partial = source.find("partial-snapshots");
    Optional<ConfigNode> given = databases.or(() -> partial);
    if (given.isPresent() && !format.equals("debezium-json")) {
      throw given.get().error("goes only with format: debezium-json");
    }
    return new DebeziumOptions(
        databases.stream()
            .flatMap(list -> list.elements().stream())
            .map(ConfigNode::text)
            .collect(Collectors.toUnmodifiableSet()),
        partial.filter(ConfigNode::flag).isPresent());
  }

  @Override
  public Source connect(SourceContext pipeline) {
    return new EventSource(this, pipeline);
  }

  @Override
  public void validateRule(TableRule rule) {
    String version = rule.writeMode().keyRule().versionColumn().orElse(null);
    if (lookup.isPresent() && (rule.writeMode().append() || version != null)) {
      throw new FirnException.BadSettings(
          rule.origin()
              + ": mode: append and version-column cannot go with intents, which lead only to each"
              + " row's present state.");
    }
    if (version != null && rule.column(version).hides()) {
      throw new FirnException.BadSettings(
          rule.origin() + ": the version-column " + version + " cannot be excluded or masked.");
    }
  }

  @Override
  public Optional<TableRule> ruleOfAddedTable(String pipeline, TableName name) {
    return deadLetters && name.equals(DeadLetterNaming.name(pipeline))
        ? Optional.of(DeadLetterTable.rule(pipeline))
        : Optional.empty();
  }

  @Override
  public String toString() {
    return log.toString();
  }

  /** A job's own {@code patch} of a row that is not there asks for that row. */
  public static boolean fillsNull(PipelineRules pipeline) {
    return !(pipeline.source() instanceof EventSettings events) || events.fillsNull;
  }

  public static boolean rescuesConflicts(PipelineRules pipeline) {
    return !(pipeline.source() instanceof EventSettings events) || events.rescuesConflicts;
  }

  /** One line with all that decides how the log's events are read. It has no secret. */
  String interpretation() {
    return List.of(
            format,
            table,
            deadLetters,
            new TreeSet<>(debezium.databases()),
            debezium.partialSnapshots(),
            fillsNull,
            rescuesConflicts)
        .toString()
        .replace('\n', ' ');
  }

  public EventFormat newFormat() {
    return EventFormat.named(format, table, debezium);
  }

  private static TableName table(ConfigNode node) {
    String[] parts = node.text().split("\\.", 2);
    if (parts.length < 2 || parts[0].isEmpty() || parts[1].isEmpty()) {
      throw node.error("must be schema.table");
    }
    return new TableName(parts[0], parts[1]);
  }
}
