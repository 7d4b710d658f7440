package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.catalog.address.OpenLake;
import dev.firn.engine.admin.PipelineStatus;
import dev.firn.servers.TcpRelay;
import java.io.IOException;
import java.sql.SQLException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What the service learns from the source and the lake, beside what its engine tells it. */
class ServiceReadingsTest {
  private static final String TABLE =
      "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)";

  @Test
  void aSourceThatFailsDuringAReadingIsToldOnceAndItsReturnEndsTheDelay()
      throws IOException, SQLException {
    try (PostgresPipeline pipeline = new PostgresPipeline();
        TcpRelay link = new TcpRelay(pipeline.source().server().port())) {
      pipeline.url("postgresql://postgres@127.0.0.1:%d/%s".formatted(link.port(), pipeline.name()));
      pipeline.sql(TABLE);
      pipeline.sync();
      link.listen(
          sent -> {
            if (sent.contains("confirmed_flush_lsn")) {
              throw new IllegalStateException("This ends the connection");
            }
          });

      PipelineStatus status = pipeline.engine().status();
      assertThat(status.health()).isEqualTo(PipelineStatus.Health.SOURCE_UNREACHABLE);
      assertThat(status.tables()).hasSize(1);

      pipeline.settings("paused: true\nhttp: {port: " + HttpServiceRun.freePort() + "}");
      try (HttpServiceRun firn = new HttpServiceRun(pipeline)) {
        CompletableFuture<Void> delay =
            CompletableFuture.runAsync(
                () -> firn.control().sleep(Duration.ofDays(1)), task -> new Thread(task).start());
        firn.awaitRows("public.t", 1);
        firn.await("it is told", () -> firn.json("/status").path("problems").size() == 1);
        assertThat(delay).isNotDone();

        link.listen(sent -> {});

        firn.await(
            "the delay has ended",
            () -> {
              JsonNode problems = firn.json("/status").path("problems");
              return problems.isEmpty() && delay.isDone();
            });
      }
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"SQLITE", "REST"})
  void aLakeTellsWhenItIsUsed(CatalogKind kind) throws SQLException {
    try (CatalogKind.Deployment deployment = kind.open()) {
      deployment.pipeline.sql(TABLE);
      deployment.pipeline.sync();
      try (OpenLake lake = (OpenLake) deployment.settings().open()) {
        AtomicInteger uses = new AtomicInteger();
        lake.usage().setListener(uses::incrementAndGet);

        Table table = lake.catalog().loadTable(TableIdentifier.of("public", "t"));
        assertThat(uses.getAndSet(0)).isPositive();
        table.io().newOutputFile(table.location() + "/data/unwritten.parquet");
        assertThat(uses).hasValue(1);
      }
    }
  }
}
