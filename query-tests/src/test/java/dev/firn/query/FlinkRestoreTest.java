package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.source.support.JsonTrees;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Stream;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.Test;

/** A job goes on only from where Kafka, the lake and its own state fit together. */
class FlinkRestoreTest extends FlinkFixture {
  @Test
  void theEndsOfTransactionsAreNoGapOnceKafkaHasRemovedThem() {
    String savepoint;
    try (FlinkCluster.Job job = cluster.run(fixture, 2, null);
        KafkaProducer<String, String> producer =
            topics.producer(Map.of("transactional.id", topic))) {
      producer.initTransactions();
      for (int id = 1; id <= 2; id++) {
        producer.beginTransaction();
        KafkaTopics.await(producer.send(new ProducerRecord<>(topic, 0, null, row(id))));
        if (id == 1) {
          producer.commitTransaction();
        } else {
          producer.abortTransaction();
        }
        sent[0] += 2;
        catchUp(job);
      }
      savepoint = job.stop();
    }
    topics.expire(topic, 0);
    send(0, row(3));
    runFrom(savepoint);
    assertThat(ids()).containsExactly("1", "3");
  }

  @Test
  void aSavepointThatTheLakeHasPassedNeedsNoRecordsInBetween() {
    send(0, row(1));
    String savepoint = runFrom(null);
    send(0, row(2));
    send(1, row(3));
    fixture.sync();
    topics.expire(topic, 0);
    topics.expire(topic, 1);
    send(0, row(4));
    runFrom(savepoint);
    assertThat(ids()).containsExactly("1", "2", "3", "4");
  }

  @Test
  void aTombstoneJustAfterARestoreDoesNotRepeatALateDelete() throws Exception {
    tables("{" + BUCKETED + ", version-column: v}");
    String named = fixture.name() + ".public.t";
    topics.create(named, 1);
    fixture.sourceKeys(
        "{type: kafka, brokers: '%s', topics: [%s], format: debezium-json}"
            .formatted(topics.brokers(), named));
    try (FlinkCluster.Job job = cluster.run(fixture, 2, null)) {
      topics.send(named, 0, "{\"id\":1}", DebeziumEvents.insert("t", "{'id':1,'v':7}"));
      topics.send(named, 0, "{\"id\":1}", DebeziumEvents.delete("t", "{'id':1,'v':5}"));
      sent[0] = 2;
      catchUp(job);
      job.awaitCheckpoint();
      cluster.replaceTaskManager();
      cluster.replaceTaskManager();
      job.await("it has restarted", () -> job.restores() > 0);
      topics.send(named, 0, "{\"id\":1}", null);
      sent[0]++;
      catchUp(job);
    }
    assertThat(fixture.lake().query("SELECT id, v FROM t")).containsExactly("1|7");
  }

  @Test
  void aTopicThatIsMadeAnewEndsTheJob() {
    send(0, row(1), row(2), row(3));
    try (FlinkCluster.Job job = cluster.run(fixture, 2, null)) {
      catchUp(job);
      KafkaTopics.await(topics.admin().deleteTopics(List.of(topic)).all());
      topics.create(topic, 2);
      send(0, row(4));
      assertThat(job.awaitFailure()).contains("There is a gap in the log", topic, "made anew");
    }
    assertThat(ids()).containsExactly("1", "2", "3");
  }

  @Test
  void deletesThatCompactionRemovesWhileTheJobIsDownEndIt() throws Exception {
    topics.compact(topic, Duration.ofMillis(1));
    topics.send(topic, 0, "{\"id\":1}", row(1));
    sent[0]++;
    try (FlinkCluster.Job job = cluster.run(fixture, 2, null)) {
      catchUp(job);
      job.awaitCheckpoint();
      cluster.withoutTaskManagers(
          () -> {
            topics.send(topic, 0, "{\"id\":1}", DebeziumEvents.delete("t", "{'id':1}"));
            topics.send(topic, 0, "{\"id\":1}", null);
            topics.awaitCompaction(
                topic, List.of(), () -> topics.send(topic, 0, "{\"id\":2}", row(2)));
          });
      assertThat(job.awaitFailure()).contains("There is a gap", "delete.retention.ms");
    }
    assertThat(ids()).containsExactly("1");
    topics.pauseCompaction(topic);
    fixture.engine().recopyAll();
    assertThat(ids()).containsExactly("2");
  }

  @Test
  void aDroppedTableIsNotMadeAgainWithoutItsHistory() {
    send(0, row(1));
    fixture.sync();
    try (FlinkCluster.Job job = cluster.run(fixture, 2, null)) {
      job.awaitCheckpoint();
      fixture.lake().open().catalog().dropTable(TableIdentifier.of("public", "t"));
      send(0, row(2));
      assertThat(job.awaitFailure()).contains("passed events of public.t", "firn sync");
    }
    fixture.sync();
    assertThat(ids()).containsExactly("1", "2");
  }

  @Test
  void aSavepointIsNotTakenForCommittedBecauseItsJobWentOnWithoutIt() {
    String savepoint = uncommitted();
    // What a job leaves that fails over to an earlier checkpoint, and commits one with less in it.
    Table table = fixture.lake().table("t");
    String prefix = "firn.pipeline." + fixture.name();
    String id = JsonTrees.parse(table.properties().get(prefix + ".state")).at("/job/job").asText();
    table.updateProperties().set(prefix + ".jobs", id + ":1000").commit();

    try (FlinkCluster.Job job = cluster.run(fixture, 2, savepoint)) {
      assertThat(job.awaitFailure()).contains("gone on from an earlier checkpoint");
    }
    runFrom(null);
    assertThat(ids()).containsExactly("1", "2", "3");
  }

  @Test
  void theSearchForOrphansSparesWhatAnOldSavepointHolds() throws IOException {
    String savepoint = uncommitted();
    Instant then = Instant.now().minus(Duration.ofDays(30));
    fixture
        .lake()
        .table("t")
        .updateProperties()
        .set("firn.orphans-removed-at", Long.toString(then.toEpochMilli()))
        .commit();
    Path real = dataFiles().get(0);
    Path orphan = Files.copy(real, real.resolveSibling(real.getFileName() + "-copy.parquet"));
    for (Path file : dataFiles()) {
      Files.setLastModifiedTime(file, FileTime.from(then));
    }

    try (FlinkCluster.Job job = cluster.run(fixture, 2, savepoint)) {
      catchUp(job);
      job.await("the orphan is gone", () -> !Files.exists(orphan));
    }
    assertThat(ids()).containsExactly("1", "2", "3");
  }

  /** Has row 1 in the table, and returns a savepoint with rows 2 and 3 in two cuts. */
  private String uncommitted() {
    send(0, row(1));
    fixture.sync();
    fixture.settings("commit: {interval: 1000h}\ntables: [{" + BUCKETED + "}]");
    AtomicReference<String> savepoint = new AtomicReference<>();
    try (FlinkCluster.Job job = cluster.run(fixture, 2, null)) {
      job.awaitTasks();
      for (int id = 2; id <= 3; id++) {
        int files = dataFiles().size();
        send(0, row(id));
        job.await(
            "the row is prepared",
            () -> {
              savepoint.set(job.savepoint());
              return dataFiles().size() > files;
            });
      }
    }
    assertThat(ids()).containsExactly("1");
    tables("{" + BUCKETED + "}");
    return savepoint.get();
  }

  /** Catches up, and returns a savepoint. */
  private String runFrom(String savepoint) {
    try (FlinkCluster.Job job = cluster.run(fixture, 2, savepoint)) {
      catchUp(job);
      job.awaitTasks();
      return job.stop();
    }
  }

  private List<Path> dataFiles() {
    try (Stream<Path> files = Files.walk(fixture.lake().folder())) {
      return files.filter(file -> file.toString().matches(".*/t/data/.*\\.parquet")).toList();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private List<String> ids() {
    return fixture.lake().query("SELECT id FROM t ORDER BY id");
  }

  private static String row(int id) {
    return DebeziumEvents.insert("t", "{'id':%d}".formatted(id));
  }
}
