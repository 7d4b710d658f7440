package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.servers.LocalPostgres;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.function.Consumer;
import org.apache.iceberg.Snapshot;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class GapTest extends OnBothReaders {
  @ParameterizedTest
  @ValueSource(
      strings = {
        "SELECT pg_replication_slot_advance(%s, pg_current_wal_lsn())",
        "SELECT pg_drop_replication_slot(%s)",
        "SELECT pg_drop_replication_slot(%1$s); SELECT pg_create_logical_replication_slot(%1$s,"
            + " 'pgoutput')"
      })
  void refusesAfter(String harm) throws SQLException {
    try (PostgresPipeline pipeline = TransferWorkload.createAndSync(new PostgresPipeline())) {
      pipeline.sql(TransferWorkload.TRANSFER + harm.formatted(TransferWorkload.slot(pipeline)));
      isRefusedAndMended(pipeline, "slot");
    }
  }

  @Test
  void refusesAnInvalidatedSlot() throws SQLException {
    try (LocalPostgres server =
            LocalPostgres.builder().setting("max_slot_wal_keep_size", "64MB").start();
        PostgresPipeline pipeline = TransferWorkload.createAndSync(new PostgresPipeline(server))) {
      pipeline.sql(
          (TransferWorkload.TRANSFER + "SELECT pg_switch_wal();").repeat(6) + "CHECKPOINT");
      isRefusedAndMended(pipeline, "invalidated");
    }
  }

  @ParameterizedTest(name = "{1}")
  @CsvSource({"0, an earlier state", "3, restored from a backup"})
  void refusesARestoredDatabase(int segmentsWrittenSince, String cause) throws SQLException {
    try (LocalPostgres server = LocalPostgres.start();
        PostgresPipeline pipeline = TransferWorkload.createAndSync(new PostgresPipeline(server))) {
      server.backUp();
      pipeline.step("SELECT pg_switch_wal();" + TransferWorkload.TRANSFER);
      server.restore();
      pipeline.sql(
          "UPDATE accounts SET balance = balance + 5; SELECT pg_switch_wal();"
                  .repeat(segmentsWrittenSince)
              + "SELECT");
      isRefusedAndMended(pipeline, cause);
    }
  }

  @Test
  void aRestartThatForgetsAnAcknowledgementIsNoGap() throws SQLException {
    try (LocalPostgres server = LocalPostgres.start();
        PostgresPipeline pipeline = TransferWorkload.createAndSync(new PostgresPipeline(server))) {
      String slot = TransferWorkload.slot(pipeline);
      pipeline.sql("SELECT pg_copy_logical_replication_slot(%s, 'earlier')".formatted(slot));
      pipeline.step(TransferWorkload.TRANSFER);
      pipeline.sql(
          "SELECT pg_drop_replication_slot(%1$s); SELECT pg_copy_logical_replication_slot('earlier', %1$s)"
              .formatted(slot));
      server.restart();

      pipeline.step(TransferWorkload.TRANSFER);

      assertThat(pipeline.lake().copies("entries")).isOne();
    }
  }

  @Test
  void detachLeavesNothingInTheSource() throws SQLException {
    try (PostgresPipeline pipeline = TransferWorkload.createAndSync(new PostgresPipeline())) {
      pipeline.start("detach").assertExits(0);

      assertThat(
              pipeline
                  .source()
                  .query(
                      "SELECT pubname FROM pg_publication UNION ALL SELECT slot_name FROM"
                          + " pg_replication_slots WHERE database = current_database()"))
          .isEmpty();
      pipeline.assertEqual();
      pipeline.sql(TransferWorkload.TRANSFER);
      assertThat(pipeline.start("sync").assertExits(3).err()).contains("firn recopy --all");
      isRefusedAndMended(pipeline, "slot");
    }
  }

  @Test
  void leavesTheSlotOfAnotherLakeAlone() throws SQLException {
    try (PostgresPipeline pipeline = new PostgresPipeline()) {
      pipeline.sql(
          TransferWorkload.TABLES
              + "SELECT pg_create_logical_replication_slot(%s, 'pgoutput')"
                  .formatted(TransferWorkload.slot(pipeline)));
      String acknowledged = TransferWorkload.confirmedPosition(pipeline);

      assertThatThrownBy(pipeline.engine()::sync)
          .isInstanceOf(FirnException.NeedsDecision.class)
          .hasMessageContaining("another name");

      assertThat(TransferWorkload.confirmedPosition(pipeline)).isEqualTo(acknowledged);
      pipeline.engine().recopyAll();
      pipeline.step(TransferWorkload.TRANSFER);
    }
  }

  @Test
  void readsFromAStandby() throws SQLException {
    try (LocalPostgres primary = LocalPostgres.builder().majorVersion(18).start();
        LocalPostgres standby = primary.startStandby();
        PostgresPipeline pipeline = new PostgresPipeline(primary)) {
      pipeline.url(standby.url(pipeline.name())).sql(TransferWorkload.TABLES);
      awaitReplay(pipeline, standby);
      // Each refusal names the statement to run on the primary.
      for (String statement : List.of("CREATE PUBLICATION", "ALTER PUBLICATION")) {
        assertThatThrownBy(pipeline.engine()::sync)
            .isInstanceOf(FirnException.BadSettings.class)
            .hasMessageContaining(statement)
            .satisfies(
                refusal ->
                    pipeline.sql(
                        refusal.getMessage().substring(refusal.getMessage().indexOf(statement))));
        awaitReplay(pipeline, standby);
      }
      // A slot on a standby waits for the primary's next list of transactions, due every 15 s.
      try (BackgroundLoad lists =
          new BackgroundLoad(pipeline, "SELECT pg_log_standby_snapshot()")) {
        pipeline.sync();
      }

      pipeline.sql(TransferWorkload.TRANSFER + TransferWorkload.TRANSFER);
      awaitReplay(pipeline, standby);
      pipeline.sync();
      pipeline.sync();

      pipeline.assertEqual();
      assertThat(pipeline.lake().snapshots("entries", "changes")).hasSize(1);
    }
  }

  private static void awaitReplay(PostgresPipeline pipeline, LocalPostgres standby)
      throws SQLException {
    String caughtUp =
        "SELECT pg_last_wal_replay_lsn() >= '"
            + pipeline.source().value("SELECT pg_current_wal_lsn()::text")
            + "'";
    try (Connection connection = standby.connect("postgres")) {
      Await.until(
          "the standby has caught up",
          () -> JdbcRows.lines(connection, caughtUp).equals(List.of("true")));
    }
  }

  private static void isRefusedAndMended(PostgresPipeline pipeline, String cause) {
    List<Snapshot> before = pipeline.lake().history("accounts");
    for (Consumer<IngestEngine> command :
        List.<Consumer<IngestEngine>>of(IngestEngine::sync, IngestEngine::run)) {
      assertThatThrownBy(() -> command.accept(pipeline.engine()))
          .isInstanceOf(FirnException.NeedsDecision.class)
          .hasMessageContainingAll("gap", cause, "firn recopy --all");
    }
    assertThat(pipeline.lake().history("accounts")).isEqualTo(before);

    pipeline.engine().recopyAll();

    pipeline.step(TransferWorkload.TRANSFER);
    assertThat(pipeline.lake().copies("accounts")).isEqualTo(2);
  }
}
