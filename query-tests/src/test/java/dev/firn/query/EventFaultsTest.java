package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Runs end at random commits, before or after those land, while tables, columns and bad events keep
 * coming. Tables of events would show any that was lost or repeated.
 */
class EventFaultsTest {
  private static final int TABLES = 3;

  static Stream<Arguments> histories() {
    return Seeds.orFirst(1)
        .boxed()
        .flatMap(seed -> Stream.of("files", "kafka").map(type -> Arguments.of(type, seed)));
  }

  @ParameterizedTest
  @MethodSource("histories")
  void everyEventArrivesOnce(String type, long seed) throws SQLException {
    Random random = new Random(seed);
    Random faults = new Random(seed);
    Map<String, List<String>> expected = new TreeMap<>();
    List<String> bad = new ArrayList<>();
    AtomicInteger failed = new AtomicInteger();
    try (PipelineFixture fixture = new PipelineFixture("faults_" + type + seed);
        KafkaTopics topics = type.equals("kafka") ? new KafkaTopics() : null) {
      String where =
          topics == null
              ? "path: in"
              : "brokers: '%s', topics: %s".formatted(topics.brokers(), fixture.name());
      fixture.sourceKeys(
          "{type: %s, %s, format: debezium-json, on-bad-event: dead-letter}"
              .formatted(type, where));
      if (topics != null) {
        topics.create(fixture.name(), 3);
      }
      FaultyLake lake =
          new FaultyLake(fixture)
              .onCommit(
                  (table, commit) -> {
                    int fate = faults.nextInt(12);
                    if (fate != 0) {
                      commit.run();
                    }
                    if (fate <= 1) {
                      throw new SimulatedCrash();
                    }
                  });
      for (int step = 0, id = 0; step < 8; step++) {
        // The first table is wanted only from the middle on.
        fixture.settings(
            "commit: {max-rows: 12}\nmaintenance: {enabled: false}\ntables: [{match: '%s', mode: append}]"
                .formatted(step < 4 ? "public.t?" : "public.*"));
        List<ProducerRecord<String, String>> records = new ArrayList<>();
        for (int i = 0; i < 20; i++, id++) {
          String table =
              List.of("late", "t1", "t2").get(random.nextInt(Math.min(TABLES, 2 + step / 2)));
          boolean sound = random.nextInt(10) > 0;
          String line =
              sound
                  ? DebeziumEvents.insert(
                      table, "{'id':%d,'c%d':1}".formatted(id, random.nextInt(1 + step)))
                  : "bad " + id;
          (sound ? expected.computeIfAbsent(table, unused -> new ArrayList<>()) : bad)
              .add(sound ? "" + id : line);
          records.add(new ProducerRecord<>(fixture.name(), random.nextInt(3), null, line));
        }
        if (topics != null) {
          topics.send(records);
        } else {
          DebeziumEvents.append(
              fixture.folder().resolve("in/" + step / 2),
              records.stream().map(ProducerRecord::value).toArray(String[]::new));
        }
        try {
          lake.engine().sync();
        } catch (SimulatedCrash e) {
          failed.incrementAndGet();
        }
      }
      fixture.sync();
      assertThat(failed).hasPositiveValue();
      expected.forEach(
          (table, ids) ->
              assertThat(fixture.lake().query("SELECT id FROM " + table + " ORDER BY id"))
                  .as(table)
                  .isEqualTo(ids));
      assertThat(
              fixture
                  .lake()
                  .query("SELECT from_utf8(record) FROM firn_meta.dead_letters_" + fixture.name()))
          .containsExactlyInAnyOrderElementsOf(bad);
    }
  }
}
