package dev.firn.query;

import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.config.PipelineSettings;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;

/** A MiniCluster, and for each test a pipeline that reads one topic of two partitions. */
abstract class FlinkFixture {
  private static final AtomicInteger COUNT = new AtomicInteger();
  static final String BUCKETED = "match: public.t, key: id, partition-by: ['bucket(5, id)']";

  @AutoClose static FlinkCluster cluster;
  @AutoClose final PipelineFixture fixture = new PipelineFixture("flink" + COUNT.incrementAndGet());
  @AutoClose final KafkaTopics topics = new KafkaTopics();
  final String topic = fixture.name() + ".changes";
  final int[] sent = new int[2];

  @BeforeAll
  static void startFlink() throws Exception {
    cluster = new FlinkCluster();
  }

  @BeforeEach
  void readTheTopic() {
    topics.create(topic, 2);
    source("");
    tables("{" + BUCKETED + "}");
  }

  void source(String more) {
    source("debezium-json", more);
  }

  void source(String format, String more) {
    fixture.sourceKeys(
        "{type: kafka, brokers: '%s', topics: [%s], format: %s%s}"
            .formatted(topics.brokers(), topic, format, more));
  }

  void tables(String rules) {
    fixture.settings("commit: {interval: 200ms}\ntables: [" + rules + "]");
  }

  void send(int partition, String... values) {
    topics.send(
        Arrays.stream(values)
            .map(value -> new ProducerRecord<String, String>(topic, partition, null, value))
            .toList());
    sent[partition] += values.length;
  }

  void catchUp(FlinkCluster.Job job) {
    PipelineSettings settings = PipelineFile.load(fixture.file(), Map.of());
    String end = "=" + sent[0] + (sent[1] == 0 ? "" : "," + sent[1]);
    job.await(
        "the lake is at " + end,
        () ->
            CheckpointTable.last(fixture.lake().open(), settings.name())
                .orElseThrow()
                .position()
                .text()
                .endsWith(end));
  }
}
