package dev.firn.engine.internal.events;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.events.format.DebeziumOptions;
import dev.firn.engine.internal.events.format.EventFormat;
import dev.firn.engine.internal.events.intent.LookupSettings;
import dev.firn.engine.internal.events.log.FileLog;
import dev.firn.engine.internal.events.log.KafkaLog;
import dev.firn.engine.internal.events.log.KafkaSettings;
import dev.firn.engine.internal.events.log.RecordLog;
import dev.firn.engine.internal.events.log.StdinLog;
import dev.firn.engine.internal.settings.DeadLetterTable;
import dev.firn.engine.internal.settings.Node;
import dev.firn.engine.internal.settings.PipelineRules;
import dev.firn.engine.internal.settings.SourceContext;
import dev.firn.engine.internal.settings.SourceSettings;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.Source;
import dev.firn.engine.internal.source.TableName;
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

  public static EventSettings readKafka(Node source) {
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
  public static EventSettings readFiles(Node source, Path folder) {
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
      Node source, Optional<KafkaSettings> kafka, Optional<Path> path) {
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

  private static DebeziumOptions debezium(Node source, String format) {
    Optional<Node> databases = source.find("databases");
    Optional<Node> partial = source.find("partial-snapshots");
    Optional<Node> given = databases.or(() -> partial);
    if (given.isPresent() && !format.equals("debezium-json")) {
      throw given.get().error("goes only with format: debezium-json");
    }
    return new DebeziumOptions(
        databases.stream()
            .flatMap(list -> list.elements().stream())
            .map(Node::text)
            .collect(Collectors.toUnmodifiableSet()),
        partial.filter(Node::flag).isPresent());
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
  public void admit(TableRule rule) {
    if (lookup.isPresent()
        && (rule.form().append() || rule.form().keying().versionColumn().isPresent())) {
      throw new FirnException.BadSettings(
          rule.origin()
              + ": mode: append and version-column cannot go with intents, which lead only to each"
              + " row's present state.");
    }
    rule.form()
        .keying()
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
    return deadLetters && name.equals(DeadLetterTable.name(pipeline))
        ? Optional.of(DeadLetters.rule(pipeline))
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

  private static TableName table(Node node) {
    String[] parts = node.text().split("\\.", 2);
    if (parts.length < 2 || parts[0].isEmpty() || parts[1].isEmpty()) {
      throw node.error("must be schema.table");
    }
    return new TableName(parts[0], parts[1]);
  }
}
