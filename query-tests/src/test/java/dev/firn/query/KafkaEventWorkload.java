package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.table.CommittedPosition;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.feed.TableRows;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.kafka.clients.producer.ProducerRecord;

/**
 * Seeded events in Kafka, and the model of what they must become. {@code items} is bucketed, and
 * gets updates that leave a value out; {@code audit} keeps every event, so it shows one that is
 * lost or repeated.
 */
final class KafkaEventWorkload implements AutoCloseable {
  static final String RULES =
      """
      tables:
        - {match: public.items, partition-by: ['bucket(6, id)'], metadata-columns: true}
        - {match: public.audit, mode: append}
      """;

  private static final int PARTITIONS = 5;
  private static final int KEYS = 300;
  private static final String UNCHANGED = "__debezium_unavailable_value";

  /**
   * @param row id, qty, body and extra; null for a delete
   */
  private record Step(long id, List<Object> row) {}

  private final PipelineFixture fixture;
  private final KafkaTopics topics = new KafkaTopics();
  private final Random random = new Random(9);
  private final String topic;

  /** What each record of each partition does to the items; null if nothing. */
  private final List<List<Step>> log =
      Stream.<List<Step>>generate(ArrayList::new).limit(PARTITIONS).toList();

  private final Map<Long, List<Object>> items = new HashMap<>();
  private final List<String> audit = new ArrayList<>();
  private boolean hasExtraColumn;

  KafkaEventWorkload(PipelineFixture fixture) {
    this.fixture = fixture;
    this.topic = fixture.name() + ".changes";
    topics.create(topic, PARTITIONS);
    fixture.sourceKeys(
        "{type: kafka, brokers: '%s', topics: [%s], format: debezium-json}"
            .formatted(topics.brokers(), topic));
  }

  /** From now on, items have one more column. */
  synchronized void addColumn() {
    hasExtraColumn = true;
  }

  synchronized void send(int count) {
    List<ProducerRecord<String, String>> records = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      long id = random.nextInt(KEYS);
      int partition = (int) (id % PARTITIONS);
      records.add(new ProducerRecord<>(topic, partition, "{\"id\":" + id + "}", change(id)));
      log.get(partition).add(new Step(id, items.get(id)));
      if (random.nextInt(4) == 0) {
        audit.add(Integer.toString(audit.size()));
        records.add(
            new ProducerRecord<>(
                topic,
                partition,
                null,
                DebeziumEvents.insert("audit", "{'n':%d}".formatted(audit.size() - 1))));
        log.get(partition).add(null);
      }
    }
    topics.send(records);
  }

  /** Whether the lake's checkpoint is past all that was sent. */
  synchronized boolean isInLake() {
    return offsets(
            CheckpointTable.last(fixture.lake().open(), fixture.name())
                .orElseThrow()
                .position()
                .text())
        .equals(log.stream().map(List::size).toList());
  }

  /**
   * Compares Trino's rows with the model, and each snapshot with the model at the snapshot's own
   * offsets.
   */
  synchronized void assertEqual() {
    LakeView lake = fixture.lake();
    assertThat(
            lake.query(
                "SELECT id, qty, body, %s FROM items".formatted(hasExtraColumn ? "extra" : "NULL")))
        .containsExactlyInAnyOrderElementsOf(lines(items.values()));
    assertThat(lake.query("SELECT n FROM audit")).containsExactlyInAnyOrderElementsOf(audit);
    assertThat(lake.value("SELECT count(DISTINCT __event_number) FROM audit"))
        .isEqualTo(Integer.toString(audit.size()));
    assertThat(lake.query("SELECT DISTINCT content FROM \"items$files\""))
        .contains("0")
        .doesNotContain("2");
    Table table = lake.table("items");
    long highest = 0;
    Set<List<Object>> before = Set.of();
    for (Snapshot snapshot : lake.history("items")) {
      assertThat(snapshot.summary()).containsEntry("total-equality-deletes", "0");
      List<Map<String, Object>> rows = read(table, snapshot);
      if (snapshot.summary().containsKey(CommittedPosition.POSITION)) {
        assertThat(
                lines(
                    rows.stream()
                        .map(
                            row ->
                                Arrays.asList(
                                    row.get("id"),
                                    row.get("qty"),
                                    row.get("body"),
                                    row.get("extra")))
                        .toList()))
            .as("the snapshot with %s", snapshot.summary())
            .containsExactlyInAnyOrderElementsOf(
                lines(itemsAt(offsets(snapshot.summary().get(CommittedPosition.POSITION)))));
      }
      Set<List<Object>> numbered =
          rows.stream()
              .map(row -> List.of(row.get("_firn_seq"), row.get("id")))
              .collect(Collectors.toSet());
      for (List<Object> row : numbered) {
        assertThat(before.contains(row) || (Long) row.get(0) > highest)
            .as("%s is numbered above %d", row, highest)
            .isTrue();
      }
      highest = numbered.stream().mapToLong(row -> (Long) row.get(0)).reduce(highest, Math::max);
      before = numbered;
    }
  }

  @Override
  public void close() {
    topics.close();
  }

  private String change(long id) {
    List<Object> old = items.get(id);
    if (old != null && random.nextInt(8) == 0) {
      items.remove(id);
      return DebeziumEvents.delete("items", "{'id':%d}".formatted(id));
    }
    boolean keepsBody = old != null && random.nextBoolean();
    long qty = random.nextInt(1_000_000);
    List<Object> row =
        Arrays.asList(
            id,
            qty,
            keepsBody ? old.get(2) : "body " + qty,
            hasExtraColumn ? "extra " + qty : null);
    items.put(id, row);
    String json =
        "{'id':%d,'qty':%d,'body':'%s'%s}"
            .formatted(
                id,
                qty,
                keepsBody ? UNCHANGED : row.get(2),
                hasExtraColumn ? ",'extra':'" + row.get(3) + "'" : "");
    return old == null
        ? DebeziumEvents.insert("items", json)
        : DebeziumEvents.update("items", json);
  }

  private Collection<List<Object>> itemsAt(List<Integer> offsets) {
    Map<Long, List<Object>> rows = new HashMap<>();
    for (int partition = 0; partition < PARTITIONS; partition++) {
      log.get(partition).subList(0, offsets.get(partition)).stream()
          .filter(Objects::nonNull)
          .forEach(step -> rows.compute(step.id, (id, old) -> step.row));
    }
    return rows.values();
  }

  private static List<Map<String, Object>> read(Table table, Snapshot snapshot) {
    List<Map<String, Object>> rows = new ArrayList<>();
    TableRows source = TableRows.at(table, snapshot.snapshotId());
    source.forEachRow(
        values -> {
          Map<String, Object> row = new HashMap<>();
          IntStream.range(0, values.size())
              .forEach(i -> row.put(source.schema().columns().get(i).name(), values.get(i)));
          rows.add(row);
        });
    return rows;
  }

  private static List<Integer> offsets(String position) {
    String[] parts = position.split("[=,]", -1);
    return IntStream.rangeClosed(1, PARTITIONS)
        .mapToObj(i -> i < parts.length ? Integer.parseInt(parts[i]) : 0)
        .toList();
  }

  private static List<String> lines(Collection<List<Object>> rows) {
    return rows.stream()
        .map(row -> row.stream().map(String::valueOf).collect(Collectors.joining("|")))
        .toList();
  }
}
