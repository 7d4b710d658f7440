package dev.firn.flink.internal;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.events.Positions;
import dev.firn.engine.internal.events.log.Offsets;
import dev.firn.engine.internal.run.JobStart;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.settings.TableRule;
import java.io.Serializable;
import java.util.UUID;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * What every operator of one submission of a job knows.
 *
 * @param job new at each submission, and kept through its restarts
 * @param from the lake as it was at the submission
 */
public record JobPlan(PipelineText pipeline, String job, JobStart from) implements Serializable {
  private static final Logger LOG = LoggerFactory.getLogger(JobPlan.class);

  public static JobPlan begin(PipelineText pipeline) {
    PipelineSettings settings = pipeline.settings();
    settings.tables().stream()
        .filter(TableRule::shared)
        .findAny()
        .ifPresent(
            rule -> {
              throw new FirnException.BadSettings(
                  rule.origin()
                      + ": shared: true cannot run on Flink, whose writers must know every row of"
                      + " their tables.");
            });
    if (settings.publish().isPresent()
        || settings.service().http().isPresent()
        || settings.service().schedule().isPresent()
        || settings.service().paused()) {
      LOG.warn(
          "publish, http, schedule and paused are for the firn command, so {} runs without them.",
          settings.name());
    }
    return new JobPlan(pipeline, UUID.randomUUID().toString(), JobStart.of(settings));
  }

  /** The offsets of the lake's checkpoint at the submission. */
  Offsets start() {
    return offsetsOf(from.position());
  }

  long generation() {
    return Positions.generationOf(from.position());
  }

  /** Within this, a job's offsets and the lake's mean the same. */
  String history() {
    return from.lake() + "/" + generation();
  }

  /**
   * The offsets in a position. One from before a gap has none that count, and neither has a job's
   * own stream.
   */
  Offsets offsetsOf(String position) {
    return Offsets.parse(
        Positions.generationOf(position) == generation() ? Positions.inLog(position) : "");
  }
}
