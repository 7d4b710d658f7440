package dev.firn.benchmarks.flink;

import static java.util.concurrent.TimeUnit.MINUTES;

import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.Future;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.utils.ParameterTool;
import org.apache.flink.cdc.connectors.base.options.StartupOptions;
import org.apache.flink.cdc.connectors.postgres.source.PostgresSourceBuilder;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobmaster.JobResult;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.iceberg.flink.FlinkSchemaUtil;
import org.apache.iceberg.flink.sink.FlinkSink;

/** Runs until a given number of events is committed to the lake, and exits. */
final class FlinkJob {
  private static final String LOOPBACK = "127.0.0.1";
  private static final int PROCESSORS = Runtime.getRuntime().availableProcessors();
  private static final int CHUNK_ROWS = 100_000;
  private static final long PATIENCE_NANOS = MINUTES.toNanos(5);

  private final ParameterTool settings;
  private final List<String> tables;
  private final FlinkLake lake;

  private FlinkJob(ParameterTool settings) {
    this.settings = settings;
    this.tables = List.of(settings.getRequired("tables").split(",", -1));
    this.lake = new FlinkLake(settings.getRequired("lake"), settings.getRequired("key"));
  }

  /** Takes arguments of the form {@code name=value}: Flink's options, and the job's own. */
  public static void main(String[] arguments) {
    Map<String, String> settings = new HashMap<>();
    Arrays.stream(arguments)
        .map(argument -> argument.split("=", 2))
        .forEach(pair -> settings.put(pair[0], pair[1]));
    int status = 0;
    try {
      new FlinkJob(ParameterTool.fromMap(settings)).run();
    } catch (Throwable e) {
      e.printStackTrace();
      status = 1;
    }
    // An orderly stop takes time that is not spent on the rows.
    Runtime.getRuntime().halt(status);
  }

  private void run() throws Exception {
    Configuration configuration = configuration();
    JobGraph graph = graph(StreamExecutionEnvironment.getExecutionEnvironment(configuration));
    MiniCluster cluster =
        new MiniCluster(
            new MiniClusterConfiguration.Builder()
                .setConfiguration(configuration)
                .setCommonBindAddress(LOOPBACK)
                .setNumTaskManagers(1)
                .setNumSlotsPerTaskManager(PROCESSORS)
                .build());
    cluster.start();
    JobID job = cluster.submitJob(graph).get().getJobID();
    awaitEvents(cluster.requestJobResult(job));
    // Spares Flink the wait for its next checkpoint. The sink commits on hearing that the first is
    // complete, and cannot take part in the second before that.
    cluster.triggerCheckpoint(job).get();
    cluster.triggerCheckpoint(job).get();
  }

  private void awaitEvents(Future<JobResult> result) throws Exception {
    long wanted = settings.getLong("events");
    long seen = 0;
    long lastProgress = System.nanoTime();
    while (seen < wanted) {
      Thread.sleep(10);
      if (result.isDone()) {
        throw new IllegalStateException(
            "The job ended early", result.get().getSerializedThrowable().orElse(null));
      }
      if (TaggedRows.emitted() > seen) {
        seen = TaggedRows.emitted();
        lastProgress = System.nanoTime();
      } else if (System.nanoTime() - lastProgress > PATIENCE_NANOS) {
        throw new IllegalStateException("Stuck after " + seen + " of " + wanted + " events");
      }
    }
  }

  private Configuration configuration() {
    Map<String, String> options = new HashMap<>(settings.toMap());
    options.put("parallelism.default", Integer.toString(PROCESSORS));
    // Flink's default, and room for each further table's channels.
    String network = (63 + tables.size()) + "m";
    options.put("taskmanager.memory.network.min", network);
    options.put("taskmanager.memory.network.max", network);
    return Configuration.fromMap(options);
  }

  private JobGraph graph(StreamExecutionEnvironment environment) {
    boolean copies = settings.getRequired("phase").equals("COPY");
    RowType type = FlinkSchemaUtil.convert(lake.schema());
    if (copies) {
      lake.create(tables);
    }
    Router router = new Router(tables, type);
    SingleOutputStreamOperator<RowData> routed =
        environment
            .fromSource(source(type, copies), WatermarkStrategy.noWatermarks(), "postgres")
            .process(router);
    for (String table : tables) {
      FlinkSink.forRowData(routed.getSideOutput(router.output(table)))
          .table(lake.table(table))
          .tableLoader(lake.loader(table))
          .upsert(true)
          .writeParallelism(Math.max(1, PROCESSORS / tables.size()))
          .uidPrefix(table)
          .append();
    }
    return environment.getStreamGraph().getJobGraph();
  }

  private PostgresSourceBuilder.PostgresIncrementalSource<Tuple2<String, RowData>> source(
      RowType type, boolean copies) {
    Properties debezium = new Properties();
    debezium.setProperty("publication.name", settings.getRequired("publication"));
    debezium.setProperty("publication.autocreate.mode", "disabled");
    debezium.setProperty("max.batch.size", "8192");
    debezium.setProperty("max.queue.size", "32768");
    debezium.setProperty("poll.interval.ms", "10");
    return PostgresSourceBuilder.PostgresIncrementalSource.<Tuple2<String, RowData>>builder()
        .hostname(LOOPBACK)
        .port(settings.getInt("port"))
        .database(settings.getRequired("database"))
        .username("postgres")
        .password("")
        .schemaList("public")
        .tableList(tables.stream().map(table -> "public." + table).toArray(String[]::new))
        .slotName(settings.getRequired("slot"))
        .decodingPluginName("pgoutput")
        .debeziumProperties(debezium)
        .startupOptions(copies ? StartupOptions.initial() : StartupOptions.committed())
        .splitSize(CHUNK_ROWS)
        .skipSnapshotBackfill(true)
        .deserializer(new TaggedRows(type))
        .build();
  }
}
