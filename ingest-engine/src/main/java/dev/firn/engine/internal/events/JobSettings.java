package dev.firn.engine.internal.events;

import dev.firn.engine.internal.events.format.DebeziumOptions;
import dev.firn.engine.internal.events.log.EmptyLog;
import dev.firn.engine.internal.settings.Node;
import dev.firn.engine.internal.settings.SourceContext;
import dev.firn.engine.internal.settings.SourceSettings;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.Source;
import dev.firn.engine.internal.source.SupportsPushedChanges;
import java.util.Optional;

/** The {@code source} of a pipeline whose changes come from the user's own Flink job. */
public record JobSettings() implements SourceSettings, SupportsPushedChanges {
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

  public static JobSettings read(Node source) {
    source.allowKeys("type");
    return new JobSettings();
  }

  @Override
  public Source connect(SourceContext pipeline) {
    return new EventSource(AS_EVENTS, pipeline, new EmptyLog(toString()));
  }

  @Override
  public void admit(TableRule rule) {
    AS_EVENTS.admit(rule);
  }

  @Override
  public String toString() {
    return "a Flink job";
  }
}
