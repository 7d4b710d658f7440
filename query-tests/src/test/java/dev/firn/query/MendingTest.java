package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;

import dev.firn.catalog.FirnException;
import dev.firn.engine.context.PipelineHealth;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.engine.runtime.SessionOutcome;
import dev.firn.engine.verify.VerifyResult;
import dev.firn.writer.maintenance.TableMaintenance;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Commands that write, and a second service, beside a service that is never stopped for them. */
class MendingTest {
  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @BeforeEach
  void createTables() {
    pipeline.settings("commit: {interval: 100ms}");
    pipeline.sql(
        """
        CREATE TABLE slow (id int PRIMARY KEY, v text); INSERT INTO slow VALUES (1, '5');
        CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0), (2, 0);
        """);
    pipeline.sync();
  }

  @Test
  void theServiceCarriesCommandsOutWhileOtherTablesCommit() {
    FaultyLake lake = new FaultyLake(pipeline);
    IngestEngine engine = lake.engine();
    CompletableFuture<Void> copying = new CompletableFuture<>();
    CompletableFuture<Void> go = new CompletableFuture<>();
    try (BackgroundRun service = new BackgroundRun(engine)) {
      awaitChange(service, 3);
      pipeline.sql("ALTER TABLE slow ALTER v TYPE int USING v::int");
      assertThat(pipeline.engine().recopy(Set.of("public.t")).parked())
          .containsOnlyKeys("public.slow");
      lake.onWrite(
          (file, write) -> {
            if (file.contains("/slow/data/")) {
              copying.complete(null);
              go.join();
            }
          });
      CompletableFuture<SessionOutcome> slow = inBackground("public.slow");
      try {
        service.await("the copy has begun", () -> copying.isDone() || slow.isDone());
        awaitChange(service, 4);
        assertThat(pipeline.recopy("public.t").rowsCopied()).isEqualTo(4);
        assertThatThrownBy(() -> pipeline.recopy("public.slwo"))
            .isInstanceOf(FirnException.BadSettings.class)
            .hasMessageContaining("public.slow");
        assertThat(slow).isNotDone();
      } finally {
        go.complete(null);
      }
      assertThat(slow.join().parked()).isEmpty();
      pipeline.assertEqual();

      assertThat(pipeline.engine().maintain(TableMaintenance.Effort.EVERYTHING)).isEqualTo(2);
      assertThat(pipeline.lake().query("SELECT count(*) FROM \"t$files\"")).containsExactly("1");
      awaitChange(service, 5);
      pipeline.sql("INSERT INTO slow VALUES (2, 6)");
      service.await(
          "both are back", () -> pipeline.lake().query("SELECT id FROM slow").size() == 2);

      pipeline.lake().execute("UPDATE t SET v = 7 WHERE id = 1");
      List<VerifyResult> results = new ArrayList<>();
      pipeline.engine().verify(true, results::add);
      assertThat(results)
          .extracting(VerifyResult::table, VerifyResult::differences, VerifyResult::repaired)
          .containsExactlyInAnyOrder(tuple("public.slow", 0L, false), tuple("public.t", 1L, true));
      awaitChange(service, 6);
      pipeline.assertEqual();
    }
  }

  @Test
  void aStandbyTakesOverFromAFrozenServiceWhichThenStandsBy() {
    FirnProcess first = pipeline.start("run");
    pipeline.sql("INSERT INTO t VALUES (3, 0)");
    Await.until("the first commits", () -> first.err().contains("Committed") || !first.isAlive());
    IngestEngine engine = pipeline.engine();
    PipelineHealth health = engine.control().activity().health();
    try (BackgroundRun second = new BackgroundRun(engine)) {
      second.await("it stands by", () -> health.standby().isPresent());

      first.signal("STOP");
      System.setProperty("firn.lease.grace-ms", "0");
      try {
        awaitChange(second, 4);
      } finally {
        System.clearProperty("firn.lease.grace-ms");
      }
      first.signal("CONT");
      second.await(
          "the first stands by", () -> first.err().contains("standby") || !first.isAlive());
      assertThat(first.isAlive()).as(first::err).isTrue();
      first.signal("TERM");
      first.assertExits(0);

      String slot = TransferWorkload.slot(pipeline);
      pipeline.sql("UPDATE t SET v = 1");
      second.await("the slot is dropped", () -> dropSlot(slot));
      second.await("it reports the gap", () -> health.decision().isPresent());
      pipeline.sql("DELETE FROM t WHERE id = 1");
      assertThat(pipeline.engine().recopyAll().parked()).isEmpty();
      pipeline.assertEqual();
      awaitChange(second, 5);
      assertThat(health.decision()).isEmpty();
    }
  }

  private boolean dropSlot(String slot) {
    String where = " FROM pg_replication_slots WHERE slot_name = " + slot;
    pipeline.sql(
        """
        DO $$ BEGIN
          PERFORM pg_terminate_backend(active_pid, 5000) %1$s AND active;
          PERFORM pg_drop_replication_slot(slot_name) %1$s;
        EXCEPTION WHEN object_in_use THEN END $$
        """
            .formatted(where));
    return pipeline.source().query("SELECT 1" + where).isEmpty();
  }

  private CompletableFuture<SessionOutcome> inBackground(String table) {
    IngestEngine command = pipeline.engine();
    return CompletableFuture.supplyAsync(
        () -> command.recopy(Set.of(table)), task -> new Thread(task).start());
  }

  private void awaitChange(BackgroundRun service, int id) {
    pipeline.sql("INSERT INTO t VALUES (%d, 0)".formatted(id));
    service.await(
        "the row %d has arrived".formatted(id),
        () -> !pipeline.lake().query("SELECT id FROM t WHERE id = " + id).isEmpty());
  }
}
