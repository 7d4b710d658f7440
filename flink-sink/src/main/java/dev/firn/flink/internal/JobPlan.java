package dev.firn.flink.internal;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.events.Positions;
import dev.firn.engine.internal.events.log.Offsets;
import dev.firn.engine.internal.run.JobCheckpoints;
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
 * @param lake tells this lake from another with a pipeline of the same name
 * @param start the position of the lake's checkpoint at the submission
 */
public record JobPlan(PipelineText pipeline, String job, String lake, String start)
    implements Serializable {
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
    JobCheckpoints.Start start = JobCheckpoints.begin(settings);
    return new JobPlan(pipeline, UUID.randomUUID().toString(), start.lake(), start.position());
  }

  long generation() {
    return Positions.generationOf(start);
  }

  /** Within this, a job's offsets and the lake's mean the same. */
  String history() {
    return lake + "/" + generation();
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
