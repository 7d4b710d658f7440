package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.Lake;
import dev.firn.engine.plan.LakeTableCreator;
import dev.firn.servers.TcpRelay;
import dev.firn.servers.process.Loopback;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import org.apache.iceberg.Schema;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;

/**
 * One service through a day of trouble, watched on a phone whose clock is wrong. The service is a
 * process of its own behind a TLS proxy, and its lake is in a slow REST catalog.
 */
class StatusPageFaultsTest {
  private static final int IDLE_TABLES = Integer.getInteger("firn.page.idle-tables", 0);
  private static final String DATE = "\\d{4}-\\d\\d-\\d\\d \\d\\d:\\d\\d:\\d\\d UTC";

  /** All but the one about a reading that has timed out. */
  private static final String NOTICES = "#attention li:not(.problem)";

  private static final String WRONG_CLOCK =
      """
      const RightDate = Date;
      Date = class extends RightDate {
        constructor(...given) { super(...(given.length ? given : [Date.now()])); }
        static now() { return RightDate.now() + 9e9; }
      };
      """;

  private final HttpClient client = HttpClient.newHttpClient();
  private final int port = Loopback.freePort();
  private volatile CompletableFuture<Void> readingsMayEnd = CompletableFuture.completedFuture(null);
  private PostgresPipeline pipeline;
  private FirnProcess firn;
  private BrowserTab tab;

  @Test
  void thePageTellsOfEachTroubleAndOfItsEnd() throws Exception {
    try (BrowserTab page = new BrowserTab();
        CatalogKind.Deployment lake = CatalogKind.REST.open();
        TcpRelay link = new TcpRelay(lake.pipeline.source().server().port());
        TlsProxy proxy = new TlsProxy(lake.pipeline.folder(), port)) {
      tab = page;
      pipeline = lake.pipeline;
      prepare(lake, link);
      try {
        theFirstCopyWaitsForATransaction(proxy);
        addTableThatOnlyReadingsLoad(lake);
        theSourceFreezesWhileAReadingHangs(link);
        tablesGetIntoTrouble();
        theServiceIsSuspended();
        theTokenIsRefused(proxy);
        theScheduleIsAwaited();
        theSlotIsDroppedAndTheServiceEnds();
      } finally {
        readingsMayEnd.complete(null);
      }
    }
  }

  private void prepare(CatalogKind.Deployment lake, TcpRelay link) {
    pipeline.sql(
        """
        CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders SELECT generate_series(1, 1234);
        CREATE TABLE prices (id int PRIMARY KEY, "<b>amount" text); INSERT INTO prices VALUES (1, '1');
        CREATE TABLE people (id int PRIMARY KEY, email text);
        CREATE TABLE notes (id int PRIMARY KEY);
        """);
    for (int table = 0; table < IDLE_TABLES; table++) {
      pipeline.sql("CREATE TABLE idle%04d (id int PRIMARY KEY)".formatted(table));
    }
    pipeline.url("postgresql://postgres@127.0.0.1:%d/%s".formatted(link.port(), pipeline.name()));
    configure("");
    lake.rest.failBefore(
        request -> {
          LockSupport.parkNanos(10_000_000);
          if (request.endsWith("/foreign")) {
            readingsMayEnd.join();
          }
          return 0;
        });
    tab.resize(390, 844);
    tab.beforeEachPage(WRONG_CLOCK);
  }

  private void theFirstCopyWaitsForATransaction(TlsProxy proxy) throws SQLException {
    try (Connection other = pipeline.source().connect()) {
      PostgresTestDatabase.execute(other, "BEGIN; SELECT txid_current()");
      firn = pipeline.start(List.of("-Dfirn.stall-millis=5000"), Map.of(), "run");
      Await.until("it listens", () -> !firn.isAlive() || Loopback.listens(port));
      assertThat(firn.isAlive()).as(firn.err()).isTrue();
      signIn(proxy);

      tab.awaitText("#attention", "transaction");
      assertThat(tab.text("#attention")).containsPattern("Since " + DATE);
    }
    tab.awaitText("#figures", "%,d of %1$,d".formatted(4 + IDLE_TABLES));
    awaitState("running");
    tab.evaluate("byId('search').value = 'orders'");
    tab.awaitText("#tables", "1,234");
    assertThat(tab.text("#attention")).isEmpty();
    assertThat(tab.text("[data-key='public.orders'] [data-label='Last commit']"))
        .matches("[\\d.]+ (s|min) ago");
  }

  /**
   * A reading loads every table on the pipeline's list, but the engine only those that it follows.
   * So this table can hold up the one and not the other.
   */
  private void addTableThatOnlyReadingsLoad(CatalogKind.Deployment lake) {
    try (Lake open = lake.settings().open()) {
      Schema schema = new Schema(Types.NestedField.required(1, "id", Types.IntegerType.get()));
      LakeTableCreator.create(open, TableIdentifier.of("public", "foreign"), schema, Map.of());
      open.catalog()
          .loadTable(TableIdentifier.of("firn_meta", "checkpoint_" + pipeline.name()))
          .updateProperties()
          .set("firn.table.public.foreign", "1")
          .commit();
    }
  }

  private void theSourceFreezesWhileAReadingHangs(TcpRelay link) throws IOException {
    readingsMayEnd = new CompletableFuture<>();
    link.freeze();

    awaitState("failing");
    assertThat(get("/healthz").statusCode()).isEqualTo(503);
    assertThat(tab.texts("#attention li"))
        .singleElement()
        .asString()
        .contains("PostgreSQL")
        .containsPattern("Firn tries again at " + DATE + "|Firn is trying again now");
    tab.screenshot("failing");

    link.thaw();
    link.cut();
    tab.await(
        "the failure is gone",
        () -> tab.text("#state").startsWith("running") && tab.texts(NOTICES).isEmpty());
    assertThat(tab.text("#attention")).doesNotContain("PostgreSQL");
  }

  private void tablesGetIntoTrouble() throws IOException {
    pipeline.sql(
        """
        BEGIN;
        ALTER TABLE prices ALTER "<b>amount" TYPE int USING 1;
        ALTER TABLE notes DROP CONSTRAINT notes_pkey;
        ALTER TABLE people ADD phone text;
        COMMIT;
        """);

    tab.await("all three are shown", () -> tab.texts(NOTICES).size() == 3);
    awaitState("running, needs attention");
    assertThat(tab.texts(NOTICES))
        .satisfiesExactly(
            parked -> assertThat(parked).contains("public.prices is parked.", "<b>amount"),
            keyless ->
                assertThat(keyless).contains("public.notes is not live.", "replica identity"),
            held -> assertThat(held).contains("public.people lacks the column phone."));
    assertThat(tab.texts("#attention code"))
        .satisfiesExactly(
            command -> assertThat(command).isEqualTo("firn recopy public.prices"),
            command -> assertThat(command).matches("ALTER TABLE .*notes.* REPLICA IDENTITY FULL"));
    assertThat(tab.evaluate("document.documentElement.scrollWidth").asInt()).isLessThan(391);
    assertThat(tab.evaluate("byId('attention').getBoundingClientRect().top").asInt())
        .isLessThan(150);
    assertThat(get("/metrics").body().replaceAll("\\{.*}", ""))
        .contains("firn_parked_tables 1.0", "firn_copied_tables 1.0", "firn_held_columns 1.0");
    tab.await("the rows are marked as old", () -> !tab.texts("#tables .old").isEmpty());
    tab.screenshot("trouble");
    readingsMayEnd.complete(null);
  }

  private void theServiceIsSuspended() throws IOException {
    firn.signal("STOP");

    awaitState("not answering");
    assertThat(tab.text("#silence")).containsPattern("below is old: it is from " + DATE);
    assertThat(tab.evaluate("getComputedStyle(document.querySelector('main')).filter").asText())
        .isEqualTo("grayscale(1)");
    tab.screenshot("suspended");

    firn.signal("CONT");
    awaitState("running, needs attention");
    assertThat(tab.text("#silence")).isEmpty();
  }

  private void theTokenIsRefused(TlsProxy proxy) {
    proxy.replaceToken("outdated");

    awaitState("not signed in");
    assertThat(tab.text("#silence")).contains("http.token").doesNotContain("not answering");

    // The browser has now forgotten the token, and the page must keep telling the same.
    tab.evaluate("performance.clearResourceTimings()");
    proxy.replaceToken(null);
    tab.await(
        "two more requests have ended",
        () -> tab.evaluate("performance.getEntriesByType('resource').length").asInt() >= 2);
    tab.await("they were answered", () -> !tab.text("#state").equals("not answering"));
    signIn(proxy);
  }

  private void theScheduleIsAwaited() {
    configure("schedule: '0 0 29 2 *'");

    tab.awaitText("#figures", "-02-29 00:00:00 UTC");
    assertThat(get("/healthz").body()).isEqualTo("ok\n");

    configure("");
    awaitState("running, needs attention");
  }

  private void theSlotIsDroppedAndTheServiceEnds() throws IOException {
    String slot = " FROM pg_replication_slots WHERE slot_name = " + TransferWorkload.slot(pipeline);
    Await.until(
        "the slot is dropped",
        () -> {
          pipeline.sql(
              """
              DO $$ BEGIN
                PERFORM pg_terminate_backend(active_pid) %s; PERFORM pg_drop_replication_slot(slot_name) %1$s;
              EXCEPTION WHEN object_in_use THEN END $$
              """
                  .formatted(slot));
          return pipeline.source().query("SELECT" + slot).isEmpty();
        });

    awaitState("gap");
    assertThat(tab.text("#attention li:first-child code")).isEqualTo("firn recopy --all");
    tab.screenshot("gap");

    firn.signal("TERM");
    awaitState("not answering");
    assertThat(tab.text("#attention")).contains("There is a gap").doesNotContain("try again");
  }

  private void signIn(TlsProxy proxy) {
    tab.open(proxy.url().replace("//", "//anyone:secret@"));
  }

  private void configure(String more) {
    pipeline
        .settings(
            """
            http: {port: %d, token: secret}
            commit: {interval: 500ms}
            tables: [{match: public.people, columns: {email: {exclude: true}}}, {match: 'public.*'}]
            %s
            """
                .formatted(port, more))
        .file();
  }

  /** Waits until both the badge and the tab's title have the state. */
  private void awaitState(String state) {
    List<String> titleAndBadge = List.of(state + " · Firn " + pipeline.name(), state);
    tab.await("it is " + state, () -> tab.texts("head > title, #state").equals(titleAndBadge));
  }

  private HttpResponse<String> get(String path) {
    HttpRequest request =
        HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + port + path))
            .header("Authorization", "Bearer secret")
            .build();
    return client.sendAsync(request, HttpResponse.BodyHandlers.ofString()).join();
  }
}
