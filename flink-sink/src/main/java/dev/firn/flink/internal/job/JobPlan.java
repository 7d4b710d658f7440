package dev.firn.flink.internal.job;

import dev.firn.catalog.FirnException;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.events.log.EventPositions;
import dev.firn.events.log.TopicOffsets;
import dev.firn.flink.internal.state.Committable;
import dev.firn.flink.internal.state.Committable.TablePart;
import dev.firn.flink.internal.state.RouterProgress;
import dev.firn.source.config.TableRule;
import java.io.Serializable;
import java.util.Collection;
import java.util.List;
import java.util.UUID;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * What every operator of one submission of a job knows.
 *
 * @param jobId new at each submission, and kept through its restarts
 * @param jobStart the lake as it was at the submission
 */
public record JobPlan(SerializedPipeline pipeline, String jobId, JobStart jobStart)
    implements Serializable {
  private static final Logger LOG = LoggerFactory.getLogger(JobPlan.class);

  public static JobPlan begin(SerializedPipeline pipeline) {
    PipelineSettings settings = pipeline.settings();
    for (TableRule rule : settings.tables()) {
      if (rule.shared()) {
        throw new FirnException.BadSettings(
            rule.origin()
                + ": shared: true cannot run on Flink, whose writers must know every row of"
                + " their tables.");
      }
      if (rule.writeMode().history()) {
        throw new FirnException.BadSettings(
            rule.origin()
                + ": history: true cannot run on Flink, whose writers each see only a part of a"
                + " transaction. Use firn run for this pipeline, or mode: append.");
      }
    }
    if (settings.publish().isPresent()
        || settings.notifications().isPresent()
        || settings.service().http().isPresent()
        || settings.service().schedule().isPresent()
        || settings.service().paused()) {
      LOG.warn(
          "publish, notify, http, schedule and paused are for the firn command, so {} runs without"
              + " them.",
          settings.name());
    }
    return new JobPlan(pipeline, UUID.randomUUID().toString(), JobStart.of(settings));
  }

  /** The offsets of the lake's checkpoint at the submission. */
  public TopicOffsets startOffsets() {
    return offsetsOf(jobStart.position());
  }

  public Committable committable(
      long checkpoint, RouterProgress progress, Collection<TablePart> parts) {
    return new Committable(jobId, historyId(), checkpoint, progress, List.copyOf(parts));
  }

  public long generation() {
    return EventPositions.generationOf(jobStart.position());
  }

  /** Names the lake and the generation of its log. Offsets are comparable only under one id. */
  public String historyId() {
    return jobStart.lake() + "/" + generation();
  }

  /**
   * The offsets in a position. There are none if it is from before a gap, or if the source is the
   * job's own stream.
   */
  public TopicOffsets offsetsOf(String position) {
    return TopicOffsets.parse(
        EventPositions.generationOf(position) == generation()
            ? EventPositions.inLog(position)
            : "");
  }
}
