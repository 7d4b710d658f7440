package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.engine.RunningPipeline;
import dev.firn.engine.SyncResult;
import dev.firn.feed.TableRows;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.catalog.TableIdentifier;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class JavaApiTest {
  @AutoClose private final PostgresPipeline fixture = new PostgresPipeline();

  @Test
  void syncsThenFollowsUntilClosed() {
    fixture.sql(
        "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')");
    var pipeline =
        dev.firn.engine.Pipeline.load(fixture.settings("commit: {interval: 100ms}").file());

    SyncResult first = pipeline.sync();
    assertThat(first).isEqualTo(new SyncResult(true, first.position(), 2, 0, Map.of()));
    assertThat(first.position()).isPresent();

    RunningPipeline running = pipeline.start();
    try (running) {
      fixture.sql("UPDATE t SET v = 'c' WHERE id = 1");
      Instant written = Instant.now();
      Await.until(
          "it has the change", () -> running.currentAsOf().filter(written::isBefore).isPresent());
      assertThat(running.outage()).isEmpty();

      try (RunningPipeline second = pipeline.start()) {
        Await.until("the second stands by", () -> fixture.log().contains("is a standby"));
        assertThat(second.ended()).isNotDone();
      }
    }
    assertThat(running.ended()).isCompleted();
    fixture.assertEqual();
    try (Lake lake = pipeline.openLake()) {
      List<List<Object>> rows = new ArrayList<>();
      TableRows.current(lake.catalog().loadTable(TableIdentifier.of("public", "t")))
          .forEachRow(rows::add);
      assertThat(rows).containsExactlyInAnyOrder(List.of(1, "c"), List.of(2, "b"));
    }

    fixture.sql("ALTER TABLE t ALTER v TYPE int USING 1");
    assertThat(pipeline.sync(Duration.ofMinutes(1)).parked()).containsOnlyKeys("public.t");

    String made =
        "SELECT slot_name FROM pg_replication_slots WHERE database = current_database() UNION ALL"
            + " SELECT pubname FROM pg_publication";
    assertThat(fixture.source().query(made)).hasSize(2);
    pipeline.detach();
    assertThat(fixture.source().query(made)).isEmpty();
  }

  @Test
  void aMistakeInTheTextNamesItsLine() {
    assertThatThrownBy(
            () -> dev.firn.engine.Pipeline.parse("name: a\nlak: {}", fixture.folder(), Map.of()))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContainingAll("line 2", "Did you mean \"lake\"");
  }
}
