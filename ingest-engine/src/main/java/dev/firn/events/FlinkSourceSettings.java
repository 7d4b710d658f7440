package dev.firn.events;

import dev.firn.events.format.DebeziumOptions;
import dev.firn.events.log.EmptyLog;
import dev.firn.source.Source;
import dev.firn.source.SourceContext;
import dev.firn.source.SourceSettings;
import dev.firn.source.ability.SupportsPushedChanges;
import dev.firn.source.config.ConfigNode;
import dev.firn.source.config.TableRule;
import java.util.Optional;

/** The {@code source} of a pipeline whose changes come from the user's own Flink job. */
public record FlinkSourceSettings() implements SourceSettings, SupportsPushedChanges {
  /**
   * To the command it is a log of events that has none, so tables are planned and maintained as
   * ever.
   */
  private static final EventSettings AS_EVENTS =
      new EventSettings(
          Optional.empty(),
          Optional.empty(),
          "debezium-json",
          Optional.empty(),
          false,
          Optional.empty(),
          DebeziumOptions.DEFAULT,
          true,
          true);

  public static FlinkSourceSettings read(ConfigNode source) {
    source.allowKeys("type");
    return new FlinkSourceSettings();
  }

  @Override
  public Source connect(SourceContext pipeline) {
    return new EventSource(AS_EVENTS, pipeline, new EmptyLog(toString()));
  }

  @Override
  public void validateRule(TableRule rule) {
    AS_EVENTS.validateRule(rule);
  }

  @Override
  public String toString() {
    return "a Flink job";
  }
}
