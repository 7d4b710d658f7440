package dev.firn.flink;

import dev.firn.catalog.FirnException;
import dev.firn.flink.internal.MergeSink;
import dev.firn.flink.internal.job.JobPlan;
import dev.firn.flink.internal.job.SerializedPipeline;
import dev.firn.flink.internal.kafka.KafkaRecordReader;
import dev.firn.flink.internal.kafka.KafkaStream;
import java.nio.file.Path;
import java.util.Map;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * Runs a pipeline file whose source is Kafka as a Flink job, from the offsets that the lake has.
 *
 * <pre>flink run firn-flink-job.jar firn.yaml</pre>
 */
public final class FirnJob {
  private FirnJob() {}

  /** Takes the pipeline file, whose variables come from the environment. */
  public static void main(String[] args) throws Exception {
    if (args.length != 1) {
      throw new FirnException.BadSettings(
          "Name the pipeline file and nothing else: flink run firn-flink-job.jar firn.yaml");
    }
    StreamExecutionEnvironment environment = StreamExecutionEnvironment.getExecutionEnvironment();
    environment.getConfig().enableObjectReuse();
    environment.execute("firn " + addTo(environment, Path.of(args[0]), System.getenv()));
  }

  /**
   * Adds a pipeline's source and sink to a job, and makes the lake if it is new.
   *
   * @param variables the values of the file's {@code ${NAME}}s
   * @return the pipeline's name
   * @throws FirnException if the pipeline cannot run on Flink, or not from where the lake stands
   */
  public static String addTo(
      StreamExecutionEnvironment environment, Path file, Map<String, String> variables) {
    SerializedPipeline pipeline = SerializedPipeline.load(file, variables);
    KafkaStream.require(pipeline);
    JobPlan plan = JobPlan.begin(pipeline);
    MergeSink.attach(KafkaStream.of(environment, plan), plan, KafkaRecordReader::new);
    return pipeline.settings().name();
  }
}
