package dev.firn.events;

import dev.firn.events.format.DebeziumOptions;
import dev.firn.events.log.EmptyLog;
import dev.firn.source.Source;
import dev.firn.source.SourceContext;
import dev.firn.source.SourceSettings;
import dev.firn.source.ability.SupportsPushedChanges;
import dev.firn.source.config.TableRule;
import java.util.Optional;

/** The {@code source} of a pipeline whose changes come from the user's own Flink job. */
public record FlinkSourceSettings() implements SourceSettings, SupportsPushedChanges {
  /**
   * The command treats the job as an empty log of events, so it plans and maintains the tables as
   * for any other event source.
   */
  private static final EventSettings AS_EVENTS =
      new EventSettings(
          new EmptyLog("a Flink job"),
          "debezium-json",
          Optional.empty(),
          false,
          Optional.empty(),
          DebeziumOptions.DEFAULT,
          true,
          true);

  @Override
  public Source connect(SourceContext pipeline) {
    return AS_EVENTS.connect(pipeline);
  }

  @Override
  public void validateRule(TableRule rule) {
    AS_EVENTS.validateRule(rule);
  }

  @Override
  public String toString() {
    return AS_EVENTS.toString();
  }
}
