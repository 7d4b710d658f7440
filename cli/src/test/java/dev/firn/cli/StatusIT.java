package dev.firn.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.sun.net.httpserver.HttpServer;
import dev.firn.catalog.Lake;
import dev.firn.servers.LocalPostgres;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class StatusIT {
  private LocalPostgres postgres;
  private CliTestDatabase database;
  private Launcher firn;

  @BeforeEach
  void startPostgres(@TempDir Path folder) throws Exception {
    postgres = LocalPostgres.start();
    database =
        CliTestDatabase.create(
            postgres,
            "shop",
            """
            CREATE TABLE orders (id int PRIMARY KEY, note text);
            INSERT INTO orders SELECT g, '7' FROM generate_series(1, 1200) g;
            """);
    firn = new Launcher(folder);
    firn.writePipeline("shop", database.url(), "", "");
  }

  @AfterEach
  void stopPostgres() {
    postgres.close();
  }

  @Test
  void beforeTheFirstSyncItCreatesNothing() throws Exception {
    JsonNode status = firn.run("status", "--json").json();

    assertThat(status.get("health").asText()).isEqualTo("not-started");
    assertThat(status.get("position").isNull()).isTrue();
    assertThat(status.get("tables")).isEmpty();
    assertThat(firn.run("status").exited(0).out()).contains("health      not-started");
    assertThat(database.slots()).isZero();
    assertThat(firn.folder().resolve("lake")).doesNotExist();
  }

  @Test
  void afterASyncItShowsThePositionEvenWithTheSourceDown() throws Exception {
    String report = firn.run("sync").exited(0).out();

    JsonNode status = firn.run("status", "--json").json();
    String position = status.get("position").asText();
    assertThat(report).startsWith("shop is at " + position + ": 1,200 rows copied");
    assertThat(status.get("health").asText()).isEqualTo("ok");
    assertThat(status.get("lag_bytes").isIntegralNumber()).isTrue();
    assertThat(status.at("/tables/0/table").asText()).isEqualTo("public.orders");
    assertThat(status.at("/tables/0/rows").asLong()).isEqualTo(1200);
    assertThat(firn.run("status").exited(0).out())
        .contains("health      ok", "checkpoint  " + position, "bytes of log")
        .containsPattern("public.orders +live +1,200 +" + position);

    postgres.close();

    status = firn.run("status", "--json").json();
    assertThat(status.get("health").asText()).isEqualTo("source-unreachable");
    assertThat(status.get("position").asText()).isEqualTo(position);
    assertThat(status.get("lag_bytes").isNull()).isTrue();
    assertThat(firn.run("status").exited(0).out()).contains("Cannot reach PostgreSQL", position);
  }

  @Test
  void aParkedTableExitsWithThreeUntilItIsCopiedAgain() throws Exception {
    database.execute("CREATE TABLE other (id int PRIMARY KEY); INSERT INTO other VALUES (1), (2)");
    JsonNode first = firn.run("sync", "--json").json();
    assertThat(first.at("/tables/0/copied").asLong()).isEqualTo(1200);
    assertThat(first.at("/tables/0/status").asText()).isEqualTo("live");
    database.execute(
        """
        ALTER TABLE orders ALTER note TYPE int USING note::int;
        INSERT INTO other VALUES (3), (4), (5);
        UPDATE other SET id = id WHERE id < 3;
        DELETE FROM other WHERE id = 1;
        """);
    // With no route, it answers every request with 404.
    HttpServer webhook = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
    String url = "http://127.0.0.1:" + webhook.getAddress().getPort() + "/s3cret";
    firn.writePipeline("shop", database.url(), "", "notify: {url: '" + url + "'}");

    Launcher.Result parking;
    webhook.start();
    try {
      parking = firn.run("sync", "--json").exited(3);
    } finally {
      webhook.stop(0);
    }
    assertThat(parking.err())
        .contains("public.orders is parked", "firn recopy", "notify.url has not taken")
        .doesNotContain("s3cret");
    JsonNode tables = new ObjectMapper().readTree(parking.out()).get("tables");
    assertThat(tables.findValuesAsText("status")).containsExactly("parked", "live");
    assertThat(tables.at("/0/reason").asText()).contains("note");
    assertThat(tables.findValuesAsText("copied")).containsExactly("0", "0");
    assertThat(tables.findValuesAsText("inserted")).containsExactly("0", "3");
    assertThat(tables.findValuesAsText("updated")).containsExactly("0", "2");
    assertThat(tables.findValuesAsText("deleted")).containsExactly("0", "1");
    try (Lake lake = Lake.embedded(firn.folder().resolve("lake"))) {
      Table other = lake.catalog().loadTable(TableIdentifier.of("public", "other"));
      assertThat(tables.at("/1/snapshot_id").textValue())
          .isEqualTo(Long.toString(other.currentSnapshot().snapshotId()));
    }
    firn.writePipeline("shop", database.url(), "", "");
    JsonNode status = firn.run("status", "--json").json();
    assertThat(status.get("health").asText()).isEqualTo("tables-parked");
    assertThat(status.at("/tables/0/status").asText()).isEqualTo("parked");
    assertThat(status.at("/tables/0/reason").asText()).contains("note");
    assertThat(firn.run("status").exited(0).out())
        .containsPattern("(?s)firn recopy.*public.orders +parked");

    assertThat(firn.run("recopy", "public.orders").exited(0).out()).contains("1,200 rows copied");
  }

  @Test
  void aLostSlotIsAGapThatExitsWithThree() throws Exception {
    firn.run("sync").exited(0);
    database.execute("SELECT pg_drop_replication_slot('firn_shop')");

    assertThat(firn.run("sync").refusal(3)).contains("firn recopy --all");
    assertThat(firn.run("status", "--json").json().get("health").asText()).isEqualTo("gap");
  }
}
