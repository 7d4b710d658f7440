package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.table.ConsumerCursors;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import org.apache.iceberg.Snapshot;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** What Trino and Kafka get of a history that scheduled syncs have thinned. */
class ThinningReadersTest {
  private static final int SYNCS = 7;
  private static final String THINNING = "maintenance: {max-snapshots: 4}\n";

  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @Test
  void trinoGivesTheStateAtATimeOrRefusesAndItsExpiryLosesNothing() {
    pipeline
        .settings(THINNING)
        .sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (0)");
    pipeline.sync();
    pipeline.engine().tag("first");
    List<Snapshot> made = new ArrayList<>(List.of(pipeline.lake().table("t").currentSnapshot()));
    for (int id = 1; id < SYNCS; id++) {
      pipeline.sql("INSERT INTO t VALUES (" + id + ")");
      pipeline.sync();
      made.add(pipeline.lake().table("t").currentSnapshot());
    }

    List<Snapshot> whole = pipeline.lake().history("t");
    assertThat(whole).hasSizeLessThan(4);
    for (int i = 0; i < SYNCS; i++) {
      String query =
          "SELECT count(*) FROM t FOR TIMESTAMP AS OF from_iso8601_timestamp('%s')"
              .formatted(Instant.ofEpochMilli(made.get(i).timestampMillis()));
      if (made.get(i).sequenceNumber() >= whole.get(0).sequenceNumber()) {
        assertThat(pipeline.lake().value(query)).isEqualTo(Integer.toString(i + 1));
      } else {
        assertThatThrownBy(() -> pipeline.lake().value(query))
            .hasStackTraceContaining("No version history");
      }
    }
    assertThat(pipeline.lake().value("SELECT count(*) FROM t FOR VERSION AS OF 'first'"))
        .isEqualTo("1");

    TrinoMaintenance.all(pipeline, "t");
    pipeline.step("INSERT INTO t VALUES (-1)");
  }

  @Test
  void aPublisherThatFellBehindSendsEveryKeysLastState() {
    String publish = "publish: {brokers: '%s'}".formatted(SharedServers.kafka().address());
    pipeline
        .settings(publish)
        .sql("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (0, 0)");
    pipeline.sync();
    int commits = ConsumerCursors.MAX_PUBLISHED_COMMITS + 10;
    for (int id = 1; id <= commits; id++) {
      pipeline.sql(
          "BEGIN; INSERT INTO t VALUES (%d, 0); DELETE FROM t WHERE id = %d; COMMIT"
              .formatted(id, id - 3));
    }
    pipeline.settings(THINNING + "commit: {max-rows: 1}").sync();
    assertThat(pipeline.lake().table("t").currentSnapshot().sequenceNumber())
        .isGreaterThan(commits);
    assertThat(pipeline.lake().history("t")).hasSizeLessThan(4);

    pipeline.settings(THINNING + publish).sync();

    TopicReader topic = new TopicReader(pipeline.name() + ".public.t");
    assertThat(topic.rows())
        .containsExactlyInAnyOrderElementsOf(pipeline.source().query("SELECT * FROM t"));
    assertThat(topic.values().stream().map(value -> value.get("key").get("id").asInt()))
        .as("the commits that an earlier attempt may have sent come again, and later ones net")
        .contains(20, 40)
        .doesNotContain(commits - 6);
  }
}
