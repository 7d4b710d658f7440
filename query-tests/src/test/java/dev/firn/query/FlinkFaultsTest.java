package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.flink.runtime.checkpoint.CompletedCheckpointStats;
import org.apache.iceberg.Snapshot;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The job on a MiniCluster and a real Kafka, through all that can happen to a job. */
class FlinkFaultsTest {
  private static final AtomicInteger COUNT = new AtomicInteger();
  private static final String CHECKPOINT = "firn.flink-checkpoint";

  @AutoClose private static FlinkCluster cluster;

  @AutoClose
  private final PipelineFixture fixture = new PipelineFixture("faults" + COUNT.incrementAndGet());

  @AutoClose private final KafkaEventWorkload traffic = new KafkaEventWorkload(fixture);

  @BeforeAll
  static void startFlink() throws Exception {
    cluster = new FlinkCluster();
  }

  @BeforeEach
  void commitOften() {
    fixture.settings(
        "commit: {interval: 300ms}\nmaintenance: {min-files: 3}\n" + KafkaEventWorkload.RULES);
  }

  @Test
  void staysEqualThroughLostTaskManagersAFailedCommitAndRescaling() throws Exception {
    String savepoint;
    try (FlinkCluster.Job job = cluster.run(fixture, 4, null)) {
      flow(job, 2);
      for (int lost = 1; lost <= 2; lost++) {
        long restores = job.restores();
        traffic.send(200);
        cluster.replaceTaskManager();
        traffic.send(200);
        job.await("it has restarted", () -> job.restores() > restores);
        flow(job, 1);
      }
      job.await("it has caught up", traffic::isInLake);

      long restores = job.restores();
      long prepared = refuseACommit(job).getCheckpointId();
      int snapshots = fixture.lake().history("items").size();
      cluster.replaceTaskManager();
      catalog("DROP TRIGGER refuse");
      job.await("it has restarted", () -> job.restores() > restores);
      traffic.addColumn();
      flow(job, 2);
      assertThat(checkpointOf(fixture.lake().history("items").get(snapshots)))
          .as("what was prepared before the failure")
          .isLessThanOrEqualTo(prepared);
      savepoint = stopUnderLoad(job);
    }
    for (int parallelism : List.of(2, 3)) {
      try (FlinkCluster.Job job = cluster.run(fixture, parallelism, savepoint)) {
        flow(job, 3);
        if (parallelism == 3) {
          job.await("it has caught up", traffic::isInLake);
        }
        savepoint = parallelism == 3 ? job.stop() : stopUnderLoad(job);
      }
    }

    traffic.assertEqual();
    assertThat(fixture.lake().snapshots("items", "compact")).isNotEmpty();
    assertThat(
            fixture.lake().snapshots("items", "changes").stream()
                .map(snapshot -> snapshot.summary().get(CHECKPOINT))
                .filter(Objects::nonNull))
        .as("one commit a checkpoint")
        .hasSizeGreaterThan(5)
        .doesNotHaveDuplicates();
    assertThat(fixture.lake().history("items"))
        .anyMatch(snapshot -> snapshot.summary().containsKey("added-dvs"));
  }

  @Test
  void commitsWhatWasPreparedThoughTrinoHasCompactedAndExpiredSince() throws Exception {
    CompletedCheckpointStats checkpoint;
    try (FlinkCluster.Job job = cluster.run(fixture, 4, null)) {
      // Trino compacts only where there are several files, which takes two commits.
      for (int commit = 0; commit < 2; commit++) {
        flow(job, 1);
        job.await("it has caught up", traffic::isInLake);
      }
      checkpoint = refuseACommit(job);
    }
    catalog("DROP TRIGGER refuse");
    TrinoMaintenance.compactAndExpire(fixture, "items");

    try (FlinkCluster.Job job = cluster.run(fixture, 3, checkpoint.getExternalPath())) {
      flow(job, 1);
      job.await("it has caught up", traffic::isInLake);
    }

    assertThat(fixture.lake().history("items"))
        .anyMatch(snapshot -> snapshot.summary().containsKey("firn.resolved-again"));
    traffic.assertEqual();
  }

  @Test
  void aPipelineMovesFromTheCommandToFlinkAndBack() {
    traffic.send(400);
    fixture.sync();
    traffic.send(200);
    String savepoint;
    try (FlinkCluster.Job job = cluster.run(fixture, 4, null)) {
      flow(job, 1);
      savepoint = job.savepoint();
      traffic.addColumn();
      flow(job, 2);
      traffic.send(300);
    }
    traffic.send(200);
    assertThat(fixture.sync().changes()).isPositive();
    traffic.assertEqual();

    // A savepoint that the lake has long passed.
    traffic.send(200);
    try (FlinkCluster.Job job = cluster.run(fixture, 2, savepoint)) {
      job.await("it has caught up", traffic::isInLake);
    }
    assertThat(fixture.sync().changes()).isZero();
    traffic.assertEqual();
    assertThat(fixture.lake().copies("items")).isEqualTo(1);
  }

  @Test
  void refusesWhatWasPreparedOnceTheCommandHasWrittenTheTable() throws Exception {
    CompletedCheckpointStats checkpoint;
    try (FlinkCluster.Job job = cluster.run(fixture, 2, null)) {
      flow(job, 1);
      job.await("it has caught up", traffic::isInLake);
      checkpoint = refuseACommit(job);
    }
    catalog("DROP TRIGGER refuse");
    fixture.sync();

    try (FlinkCluster.Job job = cluster.run(fixture, 2, checkpoint.getExternalPath())) {
      assertThat(job.awaitFailure())
          .contains("cannot be committed to public.items", "Start the job without this checkpoint");
    }
    traffic.assertEqual();
  }

  /** Sends events while so many checkpoints pass, and waits for none of them to be committed. */
  private void flow(FlinkCluster.Job job, int checkpoints) {
    for (int i = 0; i < checkpoints; i++) {
      traffic.send(150);
      job.awaitCheckpoint();
    }
  }

  private String stopUnderLoad(FlinkCluster.Job job) {
    traffic.send(300);
    return job.stop();
  }

  /**
   * Has the catalog refuse the next commit to the items, and returns the checkpoint that holds it.
   */
  private CompletedCheckpointStats refuseACommit(FlinkCluster.Job job) throws SQLException {
    job.awaitCheckpoint();
    catalog("CREATE TABLE refused (n)");
    catalog(
        """
        CREATE TRIGGER refuse BEFORE UPDATE ON iceberg_tables WHEN old.table_name = 'items'
        BEGIN INSERT INTO refused VALUES (1); SELECT RAISE(FAIL, 'the catalog is down'); END\
        """);
    try (Connection catalog = connect()) {
      job.await(
          "a commit is refused",
          () -> {
            traffic.send(100);
            return !JdbcRows.lines(catalog, "SELECT n FROM refused").isEmpty();
          });
    }
    return job.lastCheckpoint();
  }

  private void catalog(String sql) throws SQLException {
    try (Connection catalog = connect();
        Statement statement = catalog.createStatement()) {
      statement.execute(sql);
    }
  }

  private Connection connect() throws SQLException {
    return DriverManager.getConnection(
        "jdbc:sqlite:" + fixture.lake().folder().resolve("catalog.db") + "?busy_timeout=30000");
  }

  private static long checkpointOf(Snapshot snapshot) {
    return Long.parseLong(snapshot.summary().get(CHECKPOINT));
  }
}
