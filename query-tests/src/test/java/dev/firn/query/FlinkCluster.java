package dev.firn.query;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.firn.flink.FirnJob;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URLEncoder;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.runtime.checkpoint.CompletedCheckpointStats;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.AccessExecutionGraph;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.JobVertexID;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Flink's MiniCluster on loopback: two task managers with two slots each. */
final class FlinkCluster implements AutoCloseable {
  private final MiniCluster cluster;
  private final Deque<Integer> taskManagers = new ArrayDeque<>(List.of(0, 1));

  FlinkCluster() throws Exception {
    Configuration settings = new Configuration();
    Stream.of(
            "rest.address",
            "rest.bind-address",
            "jobmanager.rpc.address",
            "jobmanager.bind-host",
            "taskmanager.host",
            "taskmanager.bind-host")
        .forEach(key -> settings.setString(key, "127.0.0.1"));
    settings.setString("rest.bind-port", "0");
    settings.setString("metrics.fetcher.update-interval", "100 ms");
    cluster =
        new MiniCluster(
            new MiniClusterConfiguration.Builder()
                .setConfiguration(settings)
                .setNumTaskManagers(2)
                .setNumSlotsPerTaskManager(2)
                .build());
    cluster.start();
  }

  /**
   * Runs a fixture's pipeline file, from the lake's offsets or else from a savepoint or checkpoint.
   */
  Job run(PipelineFixture fixture, int parallelism, String restoreFrom) {
    return submit(
        fixture,
        parallelism,
        restoreFrom,
        environment -> FirnJob.addTo(environment, fixture.file(), Map.of()));
  }

  Job submit(
      PipelineFixture fixture,
      int parallelism,
      String restoreFrom,
      Consumer<StreamExecutionEnvironment> build) {
    StreamExecutionEnvironment environment =
        new StreamExecutionEnvironment(
            Configuration.fromMap(
                Map.of(
                    "parallelism.default", Integer.toString(parallelism),
                    "execution.checkpointing.dir",
                        fixture.folder().resolve("checkpoints").toUri().toString(),
                    "execution.checkpointing.externalized-checkpoint-retention",
                        "RETAIN_ON_CANCELLATION",
                    "restart-strategy.type", "fixed-delay",
                    "restart-strategy.fixed-delay.attempts", "8",
                    "restart-strategy.fixed-delay.delay", "100 ms")));
    build.accept(environment);
    JobGraph graph = environment.getStreamGraph().getJobGraph();
    if (restoreFrom != null) {
      graph.setSavepointRestoreSettings(SavepointRestoreSettings.forPath(restoreFrom, false));
    }
    return new Job(
        cluster.submitJob(graph).join().getJobID(), fixture.folder().resolve("savepoints"));
  }

  /** Takes the oldest task manager away from under its tasks, and starts another. */
  void replaceTaskManager() throws Exception {
    int next = taskManagers.getLast() + 1;
    cluster.terminateTaskManager(taskManagers.removeFirst()).join();
    cluster.startTaskManager();
    taskManagers.add(next);
  }

  /** Runs a step while no task can, so that jobs are down meanwhile. */
  void withoutTaskManagers(Runnable step) throws Exception {
    int count = taskManagers.size();
    int next = taskManagers.getLast() + 1;
    while (!taskManagers.isEmpty()) {
      cluster.terminateTaskManager(taskManagers.removeFirst()).join();
    }
    try {
      step.run();
    } finally {
      for (int i = 0; i < count; i++) {
        cluster.startTaskManager();
        taskManagers.add(next + i);
      }
    }
  }

  @Override
  public void close() throws Exception {
    cluster.close();
  }

  /** A job, which closing cancels. */
  final class Job implements AutoCloseable {
    private final JobID id;
    private final Path savepoints;

    private Job(JobID id, Path savepoints) {
      this.id = id;
      this.savepoints = savepoints;
    }

    /** Fails at once if the job ends first. */
    void await(String what, BooleanSupplier condition) {
      Await.until(
          what,
          () -> {
            boolean ended = status().isGloballyTerminalState();
            boolean met = condition.getAsBoolean();
            if (ended && !met) {
              throw new AssertionError("The job ended before " + what + ": " + failure());
            }
            return met;
          });
    }

    void awaitTasks() {
      await(
          "all tasks run",
          () ->
              status() == JobStatus.RUNNING
                  && StreamSupport.stream(graph().getAllExecutionVertices().spliterator(), false)
                      .allMatch(task -> task.getExecutionState() == ExecutionState.RUNNING));
    }

    void awaitFinish() {
      await("it has finished", () -> status() == JobStatus.FINISHED);
    }

    /** Waits for the job to fail for good, and returns the stack trace. */
    String awaitFailure() {
      await("it has failed", () -> status() == JobStatus.FAILED);
      return failure();
    }

    /** The sum of a metric over all subtasks, as Flink's REST API last had it. */
    double metric(String name) {
      double sum = 0;
      for (JobVertexID vertex : graph().getAllVertices().keySet()) {
        String path = "/jobs/%s/vertices/%s/subtasks/metrics".formatted(id, vertex);
        for (JsonNode metric : get(path)) {
          String full = metric.path("id").asText();
          if (full.endsWith("." + name)) {
            sum +=
                get(path + "?get=" + URLEncoder.encode(full, UTF_8)).path(0).path("sum").asDouble();
          }
        }
      }
      return sum;
    }

    long restores() {
      return graph().getCheckpointStatsSnapshot().getCounts().getNumberOfRestoredCheckpoints();
    }

    CompletedCheckpointStats lastCheckpoint() {
      return graph().getCheckpointStatsSnapshot().getHistory().getLatestCompletedCheckpoint();
    }

    /** Waits for a checkpoint that begins after now. */
    void awaitCheckpoint() {
      long now = System.currentTimeMillis();
      await(
          "a checkpoint is complete",
          () ->
              status() == JobStatus.RUNNING
                  && lastCheckpoint() != null
                  && lastCheckpoint().getTriggerTimestamp() > now);
    }

    String savepoint() {
      return cluster
          .triggerSavepoint(id, savepoints.toUri().toString(), false, SavepointFormatType.CANONICAL)
          .join();
    }

    /** Returns the savepoint. */
    String stop() {
      String savepoint =
          cluster
              .stopWithSavepoint(
                  id, savepoints.toUri().toString(), false, SavepointFormatType.CANONICAL)
              .join();
      awaitFinish();
      return savepoint;
    }

    @Override
    public void close() {
      if (!status().isGloballyTerminalState()) {
        cluster.cancelJob(id).join();
      }
      Await.until("the job has ended", () -> status().isGloballyTerminalState());
    }

    private JsonNode get(String path) {
      try (InputStream body = cluster.getRestAddress().join().resolve(path).toURL().openStream()) {
        return new ObjectMapper().readTree(body);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }

    private JobStatus status() {
      return cluster.getJobStatus(id).join();
    }

    private AccessExecutionGraph graph() {
      return cluster.getExecutionGraph(id).join();
    }

    private String failure() {
      return Optional.ofNullable(graph().getFailureInfo())
          .map(info -> info.getExceptionAsString())
          .orElse("no failure");
    }
  }
}
