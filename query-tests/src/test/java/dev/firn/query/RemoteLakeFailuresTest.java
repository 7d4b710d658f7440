package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.table.TableFence;
import dev.firn.engine.config.LakeSettings;
import dev.firn.servers.LocalS3;
import dev.firn.servers.TcpRelay;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.junit.jupiter.api.Test;

/** A remote lake's failures come out as outages or as bad settings, and never with a secret. */
class RemoteLakeFailuresTest {
  private static final String TABLE =
      "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')";
  private static final String WRONG = "a-wrong-secret";

  @Test
  void aRestCatalogRefusesOrFails() throws SQLException {
    try (CatalogKind.Deployment site = CatalogKind.REST.open()) {
      PostgresPipeline pipeline = site.pipeline;
      pipeline.sql(TABLE);
      site.with(Map.of("credential", "firn:" + WRONG));
      assertRefused(pipeline.engine()::sync, site.rest.uri(), "credentials");
      site.properties.remove("credential");
      assertRefused(() -> site.with(Map.of("token", WRONG)).probe(0), "Not authorized");

      site.with(Map.of("token", RestCatalogServer.TOKEN, "rest.client.max-retries", "1"));
      pipeline.sync();
      pipeline.sql("UPDATE t SET v = 'c' WHERE id = 1");
      site.rest.failBefore(request -> request.matches("POST .*/t") ? 403 : 0);
      assertThat(pipeline.syncExpectingParked("public.t")).contains("Forbidden", "allowed");
      // A token that worked a moment ago has run out.
      for (int status : new int[] {401, 400}) {
        site.rest.failBefore(request -> request.matches("POST .*/t") ? status : 0);
        assertOutage(pipeline.engine()::sync, "on cue");
      }
      site.rest.failBefore(request -> request.matches("POST .*/t") ? 500 : 0);
      assertThat(pipeline.syncExpectingParked("public.t")).contains("on cue", "by itself");
      site.rest.failBefore(request -> request.matches("GET .*/t") ? 503 : 0);
      assertThat(pipeline.engine().sync().parked().get("public.t")).contains("on cue", "by itself");
      assertThat(pipeline.engine().status().tables()).hasSize(1);
      site.rest.failBefore(request -> request.matches("(GET|POST) .*/tables/.*") ? 503 : 0);
      assertOutage(pipeline.engine()::sync, "on cue");
      assertOutage(pipeline.engine()::status, "on cue");

      site.rest.failBefore(request -> 0);
      site.rest.failAfter(request -> request.matches("POST .*/tables/.*") ? 504 : 0);
      pipeline.step("DELETE FROM t WHERE id = 2");
      assertThat(pipeline.lake().history("t")).hasSize(2);
      site.rest.close();
      assertOutage(pipeline.engine()::sync, "refused");
    }
  }

  /** Such a catalog compares only branches, and would apply the commit to the fenced table. */
  @Test
  void aRestCatalogRefusesACommitThatWasBegunBeforeAFence() throws SQLException {
    try (CatalogKind.Deployment site = CatalogKind.REST.open()) {
      site.pipeline.step(TABLE);
      Table table =
          site.pipeline.lake().open().catalog().loadTable(TableIdentifier.of("public", "t"));
      TableOperations operations = ((HasTableOperations) table).operations();
      TableMetadata base = operations.current();
      TableMetadata late = TableMetadata.buildFrom(base).setProperties(Map.of("a", "b")).build();

      TableFence.set(table, site.pipeline.name(), "new primary");

      assertThatThrownBy(() -> operations.commit(base, late))
          .isInstanceOf(CommitFailedException.class);
      site.pipeline.step("DELETE FROM t WHERE id = 2");
      assertThat(site.pipeline.lake().copies("t")).isOne();

      Table empty =
          site.pipeline
              .lake()
              .open()
              .catalog()
              .createTable(TableIdentifier.of("public", "empty"), table.schema());
      TableOperations ofEmpty = ((HasTableOperations) empty).operations();
      for (String fence : List.of("second primary", "third primary")) {
        TableMetadata before = ofEmpty.current();
        TableMetadata first =
            TableMetadata.buildFrom(before)
                .setBranchSnapshot(empty.newFastAppend().apply(), "main")
                .build();
        TableFence.set(empty, site.pipeline.name(), fence);
        assertThatThrownBy(() -> ofEmpty.commit(before, first))
            .isInstanceOf(CommitFailedException.class);
        assertThat(ofEmpty.refresh().currentSnapshot()).isNull();
      }
    }
  }

  @Test
  void othersTablesInASharedCatalogAreLeftOut() throws SQLException {
    try (CatalogKind.Deployment site = CatalogKind.REST.open()) {
      PostgresPipeline pipeline = site.pipeline;
      pipeline.sql(TABLE);
      pipeline.lakeKeys("namespace-prefix: raw_").sync();
      Lake lake = pipeline.lake().open();
      for (String namespace : List.of("finance", "raw_hidden", "raw_mixed")) {
        lake.namespaces().createNamespace(Namespace.of(namespace));
        lake.catalog()
            .createTable(TableIdentifier.of(namespace, "closed"), CompetingWriters.SCHEMA);
      }
      site.rest.takeRequests();
      site.rest.failBefore(request -> request.matches(".*(raw_hidden.*|/closed)") ? 403 : 0);

      assertThat(pipeline.engine().status().tables())
          .extracting(table -> table.name())
          .containsExactly("raw_public.t");
      assertThat(site.rest.takeRequests())
          .noneMatch(request -> request.matches(".*(finance|raw_hidden|raw_mixed).*"));
      assertThat(pipeline.start("read", "raw_public.u").assertExits(2).err())
          .contains("Did you mean \"raw_public.t\"");
    }
  }

  @Test
  void aDatabaseRefusesOrFails() throws SQLException {
    try (CatalogKind.Deployment site = CatalogKind.POSTGRES.open()) {
      String uri = site.properties.get("uri");
      String role = site.database.name() + "_reader";
      LakeSettings stranger =
          site.with(Map.of("uri", uri + "?password=" + WRONG, "jdbc.user", role));
      assertRefused(() -> stranger.probe(0), uri, role, "credentials");
      assertThat(stranger + " " + stranger.trinoProperties()).doesNotContain(WRONG);

      site.database.execute(
          "CREATE ROLE " + role + " LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC");
      assertRefused(() -> stranger.probe(0), "permission denied for schema public");
      site.with(Map.of()).open().close();
      site.database.execute("GRANT SELECT ON ALL TABLES IN SCHEMA public TO " + role);
      assertRefused(() -> stranger.probe(0), "permission denied for table iceberg_");

      assertRefused(
          site.with(Map.of("uri", "jdbc:unheard://127.0.0.1/x?password=" + WRONG))::open,
          "driver",
          "FIRN_JARS");
      assertRefused(
          () -> site.with(Map.of("io-impl", "com.example.Missing")).probe(0),
          "com.example.Missing",
          "FIRN_JARS");
      assertRefused(
          () -> site.with(Map.of("warehouse", "hdfs://127.0.0.1/lake")).probe(0), "io-impl");

      try (Lake lake = site.with(Map.of()).open()) {
        site.database.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name ="
                + " 'firn catalog' AND datname = current_database()");
        assertThat(lake.namespaces().listNamespaces()).as("after connecting again").isEmpty();
      }
    }
  }

  @Test
  void aStoreRefusesOrFails() throws SQLException, IOException {
    try (CatalogKind.Deployment site = CatalogKind.POSTGRES_ON_S3.open()) {
      site.pipeline.sql(TABLE);
      site.pipeline.sync();

      LakeSettings stranger = site.with(Map.of("s3.secret-access-key", WRONG));
      assertRefused(site.pipeline.engine()::sync, "The storage at s3://", "credentials");
      assertRefused(() -> stranger.probe(0), "credentials");
      assertThat(stranger.trinoProperties())
          .containsEntry("s3.aws-secret-key", "${ENV:LAKE_S3_SECRET_ACCESS_KEY}");

      try (TcpRelay link = new TcpRelay(SharedServers.s3().port())) {
        site.with(
            Map.of(
                "s3.endpoint",
                "http://127.0.0.1:" + link.port(),
                "s3.retry.num-retries",
                "1",
                "s3.retry.min-wait-ms",
                "1"));
      }
      assertOutage(site.pipeline.engine()::sync, "The storage at s3://", "refused");
    }
  }

  /** The store has one pair of keys, so wrong ones stand for those that have run out. */
  @Test
  void vendedCredentialsAreRenewedBeforeTheyRunOut() throws SQLException {
    try (CatalogKind.Deployment site = CatalogKind.REST_ON_S3.open()) {
      Lake lake = site.pipeline.lake().open();
      lake.namespaces().createNamespace(Namespace.of("public"));
      site.rest.vend(
          Map.of(
              "s3.access-key-id",
              LocalS3.ACCESS_KEY,
              "s3.secret-access-key",
              WRONG,
              "s3.session-token-expires-at-ms",
              Long.toString(System.currentTimeMillis() + 2000)));
      Table table =
          lake.catalog().createTable(TableIdentifier.of("public", "t"), CompetingWriters.SCHEMA);
      assertThatThrownBy(table.newAppend()::commit).hasStackTraceContaining("signature");

      site.rest.vend(CatalogKind.KEYS);
      long swapped = System.currentTimeMillis();
      Await.until("half of their time has gone", () -> System.currentTimeMillis() > swapped + 1000);
      table.newAppend().commit();
      assertThat(site.pipeline.lake().history("t")).hasSize(1);
    }
  }

  private static void assertRefused(Runnable command, String... words) {
    assertFails(command, FirnException.BadSettings.class, words);
  }

  private static void assertOutage(Runnable command, String... words) {
    assertFails(command, FirnException.OutsideFailure.class, words);
  }

  private static void assertFails(Runnable command, Class<?> type, String... words) {
    assertThatThrownBy(command::run)
        .isInstanceOf(type)
        .hasMessageContainingAll(words)
        .satisfies(
            failure -> {
              StringWriter trace = new StringWriter();
              failure.printStackTrace(new PrintWriter(trace));
              assertThat(trace.toString()).doesNotContain(WRONG, RestCatalogServer.TOKEN);
            });
  }
}
