package dev.firn.events;

import dev.firn.catalog.FirnException;
import dev.firn.events.format.DebeziumOptions;
import dev.firn.events.format.EventFormat;
import dev.firn.events.internal.file.FileLog;
import dev.firn.events.internal.file.StdinLog;
import dev.firn.events.internal.intent.LookupSettings;
import dev.firn.events.log.RecordLog;
import dev.firn.events.schema.DeadLetterTable;
import dev.firn.kafka.KafkaLog;
import dev.firn.kafka.KafkaSettings;
import dev.firn.source.PipelineRules;
import dev.firn.source.Source;
import dev.firn.source.SourceContext;
import dev.firn.source.SourceSettings;
import dev.firn.source.config.ConfigNode;
import dev.firn.source.config.DeadLetterNaming;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.TableName;
import java.nio.file.Path;
import java.util.Optional;
import java.util.stream.Collectors;

/**
 * The {@code source} of a pipeline that reads events.
 *
 * @param kafka the topics, unless there is a path
 * @param path a file or a folder; empty also for standard input
 * @param table that of events that name none
 * @param fillsNull whether what an update leaves out of a row that the lake lacks is null
 * @param rescuesConflicts whether a value of another kind than its column is rescued
 */
public record EventSettings(
    Optional<KafkaSettings> kafka,
    Optional<Path> path,
    String format,
    Optional<TableName> table,
    boolean deadLetters,
    Optional<LookupSettings> lookup,
    DebeziumOptions debezium,
    boolean fillsNull,
    boolean rescuesConflicts)
    implements SourceSettings {

  public static EventSettings readKafka(ConfigNode source) {
    source.allowKeys(
        "type",
        "format",
        "brokers",
        "topics",
        "properties",
        "table",
        "on-bad-event",
        "on-missing-row",
        "on-type-conflict",
        "databases",
        "partial-snapshots",
        "lookup");

    return read(source, Optional.of(KafkaSettings.read(source)), Optional.empty());
  }

  /** Takes the folder that a relative path starts from. */
  public static EventSettings readFiles(ConfigNode source, Path folder) {
    source.allowKeys(
        "type",
        "format",
        "path",
        "table",
        "on-bad-event",
        "on-missing-row",
        "on-type-conflict",
        "databases",
        "partial-snapshots",
        "lookup");
    return read(
        source,
        Optional.empty(),
        Optional.of(source.require("path"))
            .filter(path -> !path.text().equals("-"))
            .map(path -> path.path(folder)));
  }

  private static EventSettings read(
      ConfigNode source, Optional<KafkaSettings> kafka, Optional<Path> path) {
    String format = source.require("format").oneOf(EventFormat.NAMES.toArray(String[]::new));
    boolean intents = format.equals("intent");
    source
        .find("lookup")
        .filter(unused -> !intents)
        .ifPresent(
            lookup -> {
              throw lookup.error("goes only with format: intent");
            });
    return new EventSettings(
        kafka,
        path,
        format,
        source.find("table").map(EventSettings::table),
        source
            .find("on-bad-event")
            .filter(node -> node.oneOf("stop", "dead-letter").equals("dead-letter"))
            .isPresent(),
        intents ? Optional.of(LookupSettings.read(source.require("lookup"))) : Optional.empty(),
        debezium(source, format),
        source
            .find("on-missing-row")
            .filter(node -> node.oneOf("park", "fill-null").equals("fill-null"))
            .isPresent(),
        source
            .find("on-type-conflict")
            .map(node -> node.oneOf("retype", "rescue").equals("rescue"))
            .orElse(format.equals("mongodb-change-stream")));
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
    RecordLog log =
        kafka
            .<RecordLog>map(KafkaLog::new)
            .or(() -> path.map(FileLog::new))
            .orElseGet(() -> new StdinLog(pipeline.cacheFolder()));
    return new EventSource(this, pipeline, log);
  }

  @Override
  public void validateRule(TableRule rule) {
    if (lookup.isPresent()
        && (rule.writeMode().append() || rule.writeMode().keyRule().versionColumn().isPresent())) {
      throw new FirnException.BadSettings(
          rule.origin()
              + ": mode: append and version-column cannot go with intents, which lead only to each"
              + " row's present state.");
    }
    rule.writeMode()
        .keyRule()
        .versionColumn()
        .filter(name -> rule.column(name).hides())
        .ifPresent(
            name -> {
              throw new FirnException.BadSettings(
                  rule.origin()
                      + ": the version-column "
                      + name
                      + " cannot be excluded or masked.");
            });
  }

  @Override
  public Optional<TableRule> ownRule(String pipeline, TableName name) {
    return deadLetters && name.equals(DeadLetterNaming.name(pipeline))
        ? Optional.of(DeadLetterTable.rule(pipeline))
        : Optional.empty();
  }

  @Override
  public String toString() {
    return kafka.map(Object::toString).or(() -> path.map(Path::toString)).orElse("standard input");
  }

  /** A job's own {@code patch} of a row that is not there asks for that row. */
  public static boolean fillsNull(PipelineRules pipeline) {
    return !(pipeline.source() instanceof EventSettings events) || events.fillsNull;
  }

  public static boolean rescuesConflicts(PipelineRules pipeline) {
    return !(pipeline.source() instanceof EventSettings events) || events.rescuesConflicts;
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
