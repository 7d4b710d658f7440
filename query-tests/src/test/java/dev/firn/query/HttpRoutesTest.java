package dev.firn.query;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.servers.TcpRelay;
import dev.firn.source.support.JsonTrees;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.Base64;
import java.util.List;
import java.util.Optional;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** What the service tells, and to whom. */
class HttpRoutesTest {
  private static final List<String> GUARDED =
      List.of(
          "/",
          "/page.js",
          "/status",
          "/metrics",
          "/config",
          "/iceberg/v1/config",
          "/iceberg/v1/namespaces/public/tables/t");
  private static final String TABLE =
      "CREATE TABLE t (id int PRIMARY KEY, n numeric(5,2)); INSERT INTO t VALUES (1, 1), (2, 2),"
          + " (3, 'NaN');";

  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();
  private final int port = HttpServiceRun.freePort();

  @Test
  void theAlertRulesNameOnlyRealMetricsAndNoRouteShowsTheWebhook() throws IOException {
    String rules = Files.readString(Path.of("../examples/deploy/alerts.yaml"));
    List<String> named =
        Pattern.compile("firn_\\w+").matcher(rules).results().map(MatchResult::group).toList();
    pipeline.sql(TABLE);
    pipeline.settings(
        """
        commit: {interval: 100ms}
        http: {port: %1$s}
        notify: {url: "http://127.0.0.1:%1$s/s3cret"}
        """
            .formatted(port));
    try (HttpServiceRun firn = new HttpServiceRun(pipeline)) {
      firn.awaitRows("public.t", 3);
      assertThat(named).contains("firn_gap", "firn_parked_tables");
      for (String metric : named) {
        firn.await("there is " + metric, () -> firn.get("/metrics").contains("\n" + metric + "{"));
      }
      for (String route : List.of("/config", "/status", "/metrics")) {
        assertThat(firn.get(route)).doesNotContain("s3cret");
      }
    }
  }

  @Test
  void metricsCountWhatWasCommittedAndKeepNamesAsText() {
    pipeline.sql(TABLE + "CREATE TABLE \"<script>\"\"}\\\n\" (id int PRIMARY KEY)");
    try (HttpServiceRun firn = serve("")) {
      firn.awaitRows("public.t", 3);
      pipeline.sql(
          "BEGIN; INSERT INTO t SELECT g, 'NaN' FROM generate_series(4, 7) g; UPDATE t SET n = 0"
              + " WHERE id < 3; DELETE FROM t WHERE id = 3; COMMIT");
      firn.await(
          "the counts are in",
          () -> firn.table("public.t").at("/since_start/deleted").asInt() == 1);
      firn.awaitRows("public.t", 6);

      String labels = "{pipeline=\"" + pipeline.name() + "\"";
      String ofT = "pipeline=\"" + pipeline.name() + "\",table=\"public.t\"} ";
      assertThat(firn.get("/metrics").lines())
          .contains(
              "firn_rows_total{operation=\"copy\"," + ofT + "3.0",
              "firn_rows_total{operation=\"insert\"," + ofT + "4.0",
              "firn_rows_total{operation=\"update\"," + ofT + "2.0",
              "firn_rows_total{operation=\"delete\"," + ofT + "1.0",
              "firn_rescued_values_total{" + ofT + "5.0",
              "firn_table_rows{" + ofT + "6.0",
              "firn_parked_tables" + labels + "} 0.0",
              "firn_commit_seconds_count" + labels + "} 1",
              "firn_table_state"
                  + labels
                  + ",source=\"public.<script>\\\"}\\\\\\n"
                  + "\",state=\"live\",table=\"public._script_____\"} 1.0");
      assertThat(firn.send("GET", "/metrics", "").headers().map())
          .containsEntry("x-content-type-options", List.of("nosniff"))
          .hasEntrySatisfying(
              "content-type", type -> assertThat(type.get(0)).startsWith("text/plain"));

      firn.configure("{'paused': true}");
      firn.await(
          "the stream has ended",
          () ->
              pipeline
                  .source()
                  .query(
                      "SELECT FROM pg_replication_slots WHERE active AND slot_name = "
                          + TransferWorkload.slot(pipeline))
                  .isEmpty());
      double lag = metric(firn, "firn_lag_seconds");
      pipeline.sql("INSERT INTO t SELECT generate_series(10, 5000)");
      firn.await(
          "the lag has grown",
          () ->
              metric(firn, "firn_lag_bytes") > 200_000
                  && metric(firn, "firn_lag_seconds") > lag + 1);
      assertThat(metric(firn, "firn_retained_log_bytes")).isGreaterThan(200_000);
      double behind = metric(firn, "firn_lag_seconds");
      firn.configure("{'paused': false}");
      firn.await("the lag has shrunk", () -> metric(firn, "firn_lag_seconds") < behind);
    }
  }

  @Test
  void withATokenOnlyHealthIsOpen() {
    pipeline.step(TABLE);
    String basic = "Basic " + Base64.getEncoder().encodeToString("anyone:s3:cret".getBytes(UTF_8));
    try (HttpServiceRun firn = serve(", token: 's3:cret'")) {
      assertThat(firn.send("GET", "/healthz", "").body()).isEqualTo("ok\n");
      for (String path : GUARDED) {
        assertThat(firn.send("GET", path, "").statusCode()).as(path).isEqualTo(401);
        assertThat(firn.send("GET", path, "", "Authorization", "Bearer s3:cre").statusCode())
            .as(path)
            .isEqualTo(401);
        assertThat(firn.send("GET", path, "", "Authorization", basic).statusCode())
            .as(path)
            .isEqualTo(200);
        assertThat(firn.get(path)).doesNotContain("s3:cret");
      }
      assertThat(firn.send("POST", "/config", "{\"paused\": true}").statusCode()).isEqualTo(401);
      assertThat(
              firn.send(
                      "POST",
                      "/config",
                      "{\"paused\": true}",
                      "Authorization",
                      basic,
                      "Origin",
                      "https://elsewhere.example")
                  .statusCode())
          .isEqualTo(403);
      assertThat(firn.json("/config").path("paused").asBoolean(true)).isFalse();
    }
  }

  @Test
  void withoutATokenNoOtherSiteGetsIn() throws IOException {
    pipeline.sql(TABLE);
    try (HttpServiceRun firn = serve("")) {
      for (String origin : List.of("https://elsewhere.example", "null", "http://127.0.0.1:1")) {
        assertThat(
                firn.send("POST", "/config", "{\"paused\": true}", "Origin", origin).statusCode())
            .isEqualTo(403);
      }
      assertThat(
              firn.send("POST", "/config", "{\"paused\": true}", "Sec-Fetch-Site", "cross-site")
                  .statusCode())
          .isEqualTo(403);
      assertThat(firn.json("/config").path("paused").asBoolean(true)).isFalse();
      try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
        socket
            .getOutputStream()
            .write("GET /status HTTP/1.0\r\nHost: rebound.example\r\n\r\n".getBytes(UTF_8));
        assertThat(new String(socket.getInputStream().readAllBytes(), UTF_8))
            .contains(" 403 ")
            .doesNotContain("public.t");
      }
      try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
        String lateBody =
            "POST /config HTTP/1.1\r\nHost: rebound.example\r\nContent-Length: 2\r\n\r\n";
        socket.getOutputStream().write(lateBody.getBytes(UTF_8));
        assertThat(new String(socket.getInputStream().readAllBytes(), UTF_8))
            .contains(" 403 ", "Connection: close");
      }
      assertThat(
              firn.send("POST", "/config", "{\"paused\": true}", "Origin", firn.url()).statusCode())
          .isEqualTo(200);
      assertThatThrownBy(() -> serve(""))
          .isInstanceOf(FirnException.OutsideFailure.class)
          .hasMessageContaining("port " + port);
    }
  }

  @Test
  void theCatalogOnlyReadsAndSaysWhenATableIsUnchanged() {
    String path = "/iceberg/v1/namespaces/public/tables/t";
    pipeline.step(TABLE);
    try (HttpServiceRun firn = serve("")) {
      assertThat(firn.json("/iceberg/v1/namespaces").path("namespaces").toString())
          .contains("[\"public\"]");
      assertThat(
              firn.json("/iceberg/v1/namespaces/public/tables").at("/identifiers/0/name").asText())
          .isEqualTo("t");
      String etag = firn.send("GET", path, "").headers().firstValue("ETag").orElseThrow();
      assertThat(firn.send("GET", path, "", "If-None-Match", etag).statusCode()).isEqualTo(304);
      assertThat(firn.send("HEAD", path, "").statusCode()).isEqualTo(204);
      for (String missing :
          List.of(
              path + "2",
              path + "/metrics",
              "/iceberg/v1/namespaces/none",
              "/iceberg/v1/namespaces/none/tables")) {
        assertThat(firn.send("GET", missing, "").statusCode()).as(missing).isEqualTo(404);
      }
      assertThat(firn.send("DELETE", path, "").statusCode()).isEqualTo(403);
      assertThat(firn.send("POST", path, "{\"requirements\": [], \"updates\": []}").statusCode())
          .isEqualTo(403);

      pipeline.sql("DELETE FROM t WHERE id = 1");
      firn.awaitRows("public.t", 2);

      HttpResponse<String> newer = firn.send("GET", path, "", "If-None-Match", etag);
      assertThat(newer.headers().firstValue("ETag")).isNotEqualTo(Optional.of(etag));
      assertThat(JsonTrees.parse(newer.body()).at("/metadata/current-snapshot-id").asLong())
          .isEqualTo(pipeline.lake().table("t").currentSnapshot().snapshotId());
    }
  }

  @Test
  void aFailingSourceShowsInHealthAndThePasswordNowhere() throws IOException, SQLException {
    String password = "hunter2-" + pipeline.name();
    String role = pipeline.name() + "_role";
    pipeline.sql(TABLE + "CREATE ROLE %s LOGIN SUPERUSER PASSWORD '%s'".formatted(role, password));

    StringBuilder told = new StringBuilder();
    try (TcpRelay link = new TcpRelay(pipeline.source().server().port())) {
      pipeline.url(
          "postgresql://%s:%s@127.0.0.1:%d/%s?sslpassword=%2$s"
              .formatted(role, password, link.port(), pipeline.name()));
      try (HttpServiceRun firn = serve("")) {
        firn.awaitRows("public.t", 3);
        GUARDED.forEach(path -> told.append(firn.get(path)));

        link.close();
        firn.await("it is failing", () -> firn.send("GET", "/healthz", "").statusCode() == 503);
        assertThat(firn.json("/status").path("state").asText()).isEqualTo("failing");
        assertThat(firn.json("/status").path("problems").toString()).contains("PostgreSQL");
        GUARDED.forEach(path -> told.append(firn.get(path)));
        told.append(firn.configure("{'tables': [{'match': 'public.t'}]}").body());
      }
    }
    try (Stream<Path> files = Files.walk(pipeline.lake().folder())) {
      for (Path file : files.filter(Files::isRegularFile).toList()) {
        told.append(Files.readString(file, ISO_8859_1));
      }
    }
    assertThat(told + pipeline.log())
        .contains("firn.position", "Retrying")
        .doesNotContain(password);
  }

  private HttpServiceRun serve(String moreOfHttp) {
    return new HttpServiceRun(
        pipeline.settings("commit: {interval: 100ms}\nhttp: {port: " + port + moreOfHttp + "}"));
  }

  private static double metric(HttpServiceRun firn, String name) {
    return firn.get("/metrics")
        .lines()
        .filter(line -> line.startsWith(name + "{"))
        .mapToDouble(line -> Double.parseDouble(line.substring(line.lastIndexOf(' '))))
        .findAny()
        .orElse(Double.NaN);
  }
}
