package dev.firn.benchmarks.sinks;

import dev.firn.benchmarks.workload.OrderHistory;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.java.typeutils.GenericTypeInfo;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.ParameterTool;

/**
 * Sends generated events to a sink, and prints the seconds from the job's submission to its end.
 */
abstract class TimedJob {
  /** Of zstd. It is Firn's default, and faster than Iceberg's. */
  static final String COMPRESSION_LEVEL = "1";

  /** Adds a sink that writes {@code public.orders} to the embedded lake {@code folder/lake}. */
  abstract void write(DataStream<OrderHistory.Event> events, Path folder, ParameterTool settings)
      throws Exception;

  /** Takes arguments of the form {@code name=value}: Flink's options, and the job's own. */
  final void runAndExit(String[] arguments) {
    Map<String, String> settings =
        Arrays.stream(arguments)
            .map(argument -> argument.split("=", 2))
            .collect(Collectors.toMap(pair -> pair[0], pair -> pair[1]));
    int status = 0;
    try {
      System.out.println(run(ParameterTool.fromMap(settings)));
    } catch (Throwable e) {
      e.printStackTrace();
      status = 1;
    }
    // An orderly stop takes time that is not spent on the rows.
    Runtime.getRuntime().halt(status);
  }

  private double run(ParameterTool settings) throws Exception {
    Configuration configuration = settings.getConfiguration();
    StreamExecutionEnvironment environment =
        StreamExecutionEnvironment.getExecutionEnvironment(configuration);
    int tasks = environment.getParallelism();
    int events = settings.getInt("events");
    write(
        environment
            .fromSequence(0, (long) tasks * events - 1)
            // Never serialized: the sink's own conversion is chained to it, and objects are reused.
            .map(
                new Generator(tasks, settings.getInt("copies"), events),
                new GenericTypeInfo<>(OrderHistory.Event.class)),
        Path.of(settings.getRequired("folder")),
        settings);
    JobGraph graph = environment.getStreamGraph().getJobGraph();
    MiniCluster cluster =
        new MiniCluster(
            new MiniClusterConfiguration.Builder()
                .setConfiguration(configuration)
                .setCommonBindAddress(settings.getRequired("rest.bind-address"))
                .setNumSlotsPerTaskManager(tasks)
                .build());
    cluster.start();
    long start = System.nanoTime();
    JobID job = cluster.submitJob(graph).get().getJobID();
    // A job with an end takes a last checkpoint, and ends once that is committed.
    cluster.requestJobResult(job).get().toJobExecutionResult(getClass().getClassLoader());
    return (System.nanoTime() - start) / 1e9;
  }
}
