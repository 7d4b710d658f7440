package dev.firn.flink.internal.commit;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.catalog.FirnException;
import dev.firn.flink.internal.job.JobCheckpoints;
import dev.firn.flink.internal.job.SubtaskContext;
import dev.firn.flink.internal.kafka.KafkaStream;
import dev.firn.kafka.KafkaLog;
import dev.firn.kafka.KafkaSettings;
import java.util.Optional;

/**
 * Stops a job whose next commit would skip deletes that Kafka's log compaction has removed, as can
 * happen after it was down or behind for long. For that, each checkpoint in the lake records when
 * the pipeline was last caught up.
 */
final class TopicCompactionGuard implements AutoCloseable {
  private final SubtaskContext context;
  private final KafkaLog log;
  private String position;

  TopicCompactionGuard(SubtaskContext context) {
    this.context = context;
    this.position = offsets(JobCheckpoints.position(context));
    JsonNode note = JobCheckpoints.lastNote(context).log();
    this.log = new KafkaLog((KafkaSettings) KafkaStream.require(context.plan().pipeline()).log());
    log.restore(position, note);
  }

  /** Called before the tables commit. */
  void check() {
    Optional<String> gap = log.lostDeletes(position);
    if (gap.isPresent()) {
      throw new FirnException.NeedsDecision(
          "There is a gap in the log: %s. The lake was left as it is. To go on with what the log has: firn recopy --all"
              .formatted(gap.get()));
    }
  }

  /** The log's note for a checkpoint whose tables have all committed. */
  JsonNode noteAt(String checkpoint) {
    position = offsets(checkpoint);
    return log.note(position);
  }

  @Override
  public void close() {
    log.close();
  }

  private String offsets(String checkpoint) {
    return context.plan().offsetsOf(checkpoint).toString();
  }
}
