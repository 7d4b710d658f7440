package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.servers.LocalPostgres;
import dev.firn.servers.TcpRelay;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.apache.iceberg.exceptions.CommitStateUnknownException;
import org.apache.iceberg.jdbc.UncheckedSQLException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class OutsideFailureTest extends OnBothReaders {
  private static final String QUICK = "commit: {interval: 100ms}";

  @Test
  void theServiceOutlastsARestartOfTheServer() throws SQLException {
    try (LocalPostgres server = LocalPostgres.start();
        PostgresPipeline pipeline =
            TransferWorkload.createAndSync(new PostgresPipeline(server).settings(QUICK))) {
      outlasts(pipeline, pipeline.engine(), server::restart, () -> {});
    }
  }

  @Test
  void theServiceOutlastsACutConnection() throws Exception {
    try (PostgresPipeline pipeline = new PostgresPipeline().settings(QUICK);
        TcpRelay link = new TcpRelay(pipeline.source().server().port())) {
      TransferWorkload.createAndSync(
          pipeline.url("postgresql://postgres@127.0.0.1:" + link.port() + "/" + pipeline.name()));
      Runnable cut =
          () -> {
            try {
              link.cut();
            } catch (IOException e) {
              throw new UncheckedIOException(e);
            }
          };
      outlasts(pipeline, pipeline.engine(), cut, () -> {});
    }
  }

  @Test
  void aCatalogThatTimesOutFailsASyncAndNotTheService() throws SQLException {
    try (PostgresPipeline pipeline =
        TransferWorkload.createAndSync(new PostgresPipeline().settings(QUICK))) {
      FaultyLake lake = new FaultyLake(pipeline);
      Runnable timeOut =
          () ->
              lake.onCommit(
                  (table, commit) -> {
                    throw new UncheckedSQLException(
                        new SQLTimeoutException("timed out"), "No answer");
                  });
      failsSync(pipeline, lake, timeOut, "timed out");
      outlasts(pipeline, lake.engine(), timeOut, lake::clearFaults);
    }
  }

  @ParameterizedTest
  @CsvSource({
    "No space left on device, .parquet",
    "Input/output error, .puffin",
    "Input/output error, .avro"
  })
  void failingStorageFailsASyncAndNotTheService(String error, String suffix) throws SQLException {
    try (PostgresPipeline pipeline =
        TransferWorkload.createAndSync(new PostgresPipeline().settings(QUICK))) {
      FaultyLake lake = new FaultyLake(pipeline);
      Runnable fail =
          () ->
              lake.onWrite(
                  (file, write) -> {
                    if (file.endsWith(suffix)) {
                      throw new UncheckedIOException(new IOException(error));
                    }
                  });
      failsSync(pipeline, lake, fail, error);
      outlasts(pipeline, lake.engine(), fail, lake::clearFaults);
    }
  }

  @Test
  void aCommitWhoseReplyIsLostIsNotMadeAgain() throws SQLException {
    try (PostgresPipeline pipeline = TransferWorkload.createAndSync(new PostgresPipeline())) {
      pipeline.sql(TransferWorkload.TRANSFER);
      FaultyLake lake =
          new FaultyLake(pipeline)
              .onCommit(
                  (table, commit) -> {
                    commit.run();
                    throw new CommitStateUnknownException(new IOException("connection reset"));
                  });

      assertThat(lake.engine().sync().complete()).isTrue();

      assertThat(pipeline.lake().snapshots("entries", "changes")).hasSize(1);
      pipeline.assertEqual();
    }
  }

  @Test
  void aDamagedCacheChangesNothing() throws Exception {
    try (PostgresPipeline pipeline = TransferWorkload.createAndSync(new PostgresPipeline())) {
      pipeline.step(TransferWorkload.TRANSFER);
      try (Stream<Path> files = Files.walk(pipeline.cache())) {
        for (Path file :
            files.filter(path -> path.getFileName().toString().startsWith("slots")).toList()) {
          byte[] noise = new byte[(int) Files.size(file)];
          new Random(1).nextBytes(noise);
          Files.write(file, noise);
        }
      }

      pipeline.step(TransferWorkload.TRANSFER);

      assertThat(pipeline.log()).contains("is damaged");
    }
  }

  @Test
  void aSlowLakeHoldsTheSourceBackWithoutLosingItsConnection() throws SQLException {
    try (LocalPostgres server =
            LocalPostgres.builder().setting("wal_sender_timeout", "3s").start();
        PostgresPipeline pipeline =
            TransferWorkload.createAndSync(
                new PostgresPipeline(server).settings("commit: {max-rows: 1}"))) {
      // More log than Firn reads ahead follows the commit that stalls.
      pipeline.sql("CREATE TABLE wide (id int PRIMARY KEY, body text)");
      pipeline.sync();
      pipeline.sql(
          TransferWorkload.TRANSFER
              + "INSERT INTO wide SELECT g, repeat('x', 1000000) FROM generate_series(1, 150) g");
      List<String> senders = new CopyOnWriteArrayList<>();
      String sender = "SELECT pid, sent_lsn < pg_current_wal_lsn() FROM pg_stat_replication";
      FaultyLake lake =
          new FaultyLake(pipeline)
              .onCommit(
                  (table, commit) -> {
                    if (table.equals("entries")) {
                      senders.addAll(pipeline.source().query(sender));
                      LockSupport.parkNanos(Duration.ofSeconds(7).toNanos());
                      senders.addAll(pipeline.source().query(sender));
                    }
                    commit.run();
                  });

      assertThat(lake.engine().sync().complete()).isTrue();

      assertThat(senders)
          .hasSize(2)
          .containsOnly(senders.get(0))
          .allMatch(row -> row.endsWith("true"));
      assertThat(
              pipeline
                  .lake()
                  .query(
                      "SELECT DISTINCT id, body = array_join(repeat('xxxxxxxxxx', 100000), '') FROM"
                          + " wide"))
          .hasSize(150)
          .allMatch(row -> row.endsWith("true"));
      pipeline.assertEqual("accounts", "entries");
    }
  }

  private static void failsSync(
      PostgresPipeline pipeline, FaultyLake lake, Runnable failure, String cause) {
    String acknowledged = TransferWorkload.confirmedPosition(pipeline);
    pipeline.sql(TransferWorkload.TRANSFER);
    failure.run();
    assertThatThrownBy(lake.engine()::sync)
        .isInstanceOf(FirnException.OutsideFailure.class)
        .hasMessageContaining(cause);
    assertThat(TransferWorkload.confirmedPosition(pipeline)).isEqualTo(acknowledged);
    lake.clearFaults();
  }

  private static void outlasts(
      PostgresPipeline pipeline, IngestEngine engine, Runnable failure, Runnable recovery) {
    try (BackgroundRun service = new BackgroundRun(engine)) {
      pipeline.sql(TransferWorkload.TRANSFER);
      service.await("it streams", () -> TransferWorkload.hasCaughtUp(pipeline));
      failure.run();
      pipeline.sql(TransferWorkload.TRANSFER + "DELETE FROM accounts WHERE id = 250");
      service.await("it says that it retries", () -> pipeline.log().contains("Retrying in 1 s"));
      recovery.run();
      pipeline.sql(TransferWorkload.TRANSFER);
      service.await("it has caught up", () -> TransferWorkload.hasCaughtUp(pipeline));
    }
    pipeline.assertEqual();
    assertThat(pipeline.lake().copies("entries")).isOne();
  }
}
