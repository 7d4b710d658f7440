package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.TableState.Status;
import dev.firn.source.table.TableName;
import java.io.IOException;
import java.util.regex.Pattern;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;

/**
 * The status page of a service with 2,000 tables, as a real browser shows it. Copying that many
 * would take minutes, so all but two are only entered in the running engine's activity. {@link
 * StatusPageFaultsTest} has the troubles that an engine finds by itself.
 */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class StatusPageTest {
  private static final String NAMES = "#tables td[data-label=Table]";
  private static final String REMEDY = "It has changed. To go on: firn recopy many.t1500";

  private PostgresPipeline pipeline;
  private HttpServiceRun firn;
  private BrowserTab tab;
  private Table anyTable;

  @BeforeAll
  void start() {
    tab = new BrowserTab();
    pipeline = new PostgresPipeline();
    pipeline.sql(
        """
        CREATE TABLE "<script>" (id int PRIMARY KEY); INSERT INTO "<script>" SELECT generate_series(1, 1234);
        CREATE TABLE orders (id int PRIMARY KEY);
        """);
    pipeline.sync();
    pipeline.sql("ALTER TABLE \"<script>\" ADD \"<img src=x onerror=document.write(1)>\" text");
    pipeline.sync();
    anyTable = pipeline.lake().table("orders");
    firn =
        new HttpServiceRun(
            pipeline.settings(
                "commit: {interval: 1h}\nhttp: {port: " + HttpServiceRun.freePort() + "}"));
    firn.await(
        "it streams",
        () -> firn.activity().health().polledAt().isAfter(firn.activity().health().progressedAt()));
    for (int number = 3; number <= 2000; number++) {
      decide(number, Status.LIVE, "");
    }
    decide(1500, Status.PARKED, REMEDY);
  }

  @BeforeEach
  void openThePage() {
    tab.resize(1200, 900);
    tab.open(firn.url());
    tab.awaitText("#figures", "of 2,000");
  }

  @AfterAll
  void stop() throws Exception {
    try (BrowserTab page = tab;
        PostgresPipeline files = pipeline;
        HttpServiceRun service = firn) {
      // Closes all three, whichever fails.
    }
  }

  @Test
  void theKeyboardReachesTheTroubleAndSearchesAndSorts() throws IOException {
    tab.awaitText("#tables", "many.t1500");
    assertThat(tab.texts(NAMES)).hasSize(200).startsWith("many.t1500");
    tab.screenshot("many");

    tabTo("li", 4);
    assertThat(tab.text(":focus")).contains("many.t1500 is parked.", REMEDY);
    tabTo("#search", 5);
    tab.type("T199");
    assertThat(tab.texts(NAMES)).hasSize(10).allMatch(name -> name.startsWith("many.t199"));

    tabTo("button[value=Table]", 1);
    tab.press("Enter");
    assertThat(tab.texts(NAMES)).startsWith("many.t1990");
    tab.press("Enter");
    assertThat(tab.texts(NAMES)).startsWith("many.t1999");
    assertThat(tab.text("th[aria-sort=descending] :focus")).isEqualTo("Table");

    tab.evaluate("document.getElementById('search').select()");
    tab.type(" ");
    tabTo("button[value=Rows]", 4);
    tab.press("Enter");
    tab.awaitText("#tables tr:first-child", "1,234");
    tabTo("#more", 5);
    tab.press("Enter");
    assertThat(tab.texts(NAMES)).hasSize(2000);
  }

  @Test
  void aRefreshKeepsTheSelectionTheFocusAndTheScroll() {
    tab.evaluate("document.querySelector('button[value=Lag]').focus(); scrollTo(0, 0)");
    tab.evaluate("getSelection().selectAllChildren(document.querySelector('#attention code'))");
    decide(10, Status.PARKED, "It sorts before the selected notice.");
    tab.awaitText("#attention", "many.t0010");
    assertThat(tab.evaluate("getSelection().toString()").asText())
        .isEqualTo("firn recopy many.t1500");

    // The selected row now moves down the list, past others.
    tab.evaluate("getSelection().selectAllChildren(document.querySelector(`%s`))".formatted(NAMES));
    decide(10, Status.LIVE, "");
    Await.until("the row has moved", () -> tab.texts(NAMES).indexOf("many.t0010") > 0);
    assertThat(tab.evaluate("getSelection().toString()").asText()).isEqualTo("many.t0010");

    tab.evaluate("scrollTo(0, 3000)");
    String before = tab.text("#figures");
    Await.until("it has refreshed", () -> !tab.text("#figures").equals(before));
    assertThat(tab.evaluate("scrollY").asInt()).isEqualTo(3000);
    assertThat(tab.text(":focus")).isEqualTo("Lag");
  }

  @Test
  void onAPhoneWaitsAndCopiesAreOnTheScreen() throws IOException {
    PipelineActivity activity = firn.activity();
    TableName waiting = new TableName("many", "t0700");
    activity.waits().set(waiting, "Its copy waits for transaction 42.");
    activity.copyStarted("many.t0800");
    activity.copyResumed("many.t0800", 620);
    activity.addExpectedRows("many.t0800", 380);
    tab.resize(360, 740);
    try {
      tab.awaitText("#tables", "62%, 620 rows");

      assertThat(tab.text("#attention"))
          .containsPattern(
              "many.t0700 is waiting. Its copy waits for transaction 42.\\s+Since \\d{4}-");
      assertThat(tab.text("#figures")).contains("1,997 of 2,000");
      assertThat(tab.evaluate("document.documentElement.scrollWidth").asInt()).isLessThan(361);
      assertThat(tab.evaluate("byId('attention').getBoundingClientRect().bottom").asInt())
          .isLessThan(740);
      tab.evaluate("byId('search').scrollIntoView()");
      tab.screenshot("many-phone");
    } finally {
      activity.waits().clear(waiting);
      activity.copyEnded("many.t0800");
    }
  }

  @Test
  void changesAreDrawnAsTheyArriveAndNotAsTheyAreCommitted() {
    pipeline.sql("INSERT INTO orders SELECT generate_series(1, 1000)");

    Await.until(
        "a bar is drawn",
        () -> tab.texts("#changed rect").stream().anyMatch(bar -> !bar.endsWith(": 0 a second")));
    JsonNode orders = firn.table("public.orders");
    assertThat(orders.at("/since_start/inserted").asInt(-1)).isZero();
  }

  @Test
  void namesStayTextAndNothingComesFromElsewhere() {
    tab.awaitText("#changes", "added <img src=x onerror=document.write(1)> string");
    tabTo("#search", 8);
    tab.type("<script>");

    assertThat(tab.texts(NAMES)).containsExactly("public._script_\nfrom public.<script>");
    assertThat(tab.texts("body script, main img")).isEmpty();
    assertThat(Pattern.compile("(?:src|href)=\"([^\"]*)").matcher(firn.get("/")).results())
        .isNotEmpty()
        .allSatisfy(
            link ->
                assertThat(firn.get("/" + link.group(1)).replace("http://www.w3.org/2000/svg", ""))
                    .doesNotContain("://"));
    assertThat(firn.send("GET", "/", "").headers().firstValue("Content-Security-Policy").get())
        .startsWith("default-src 'self';");
  }

  private void tabTo(String selector, int maxPresses) {
    for (int presses = 0; tab.texts(selector + ":focus").isEmpty(); presses++) {
      assertThat(presses).as("presses of Tab to reach " + selector).isLessThan(maxPresses);
      tab.press("Tab");
    }
  }

  private void decide(int number, Status status, String reason) {
    String name = "t%04d".formatted(number);
    LakeTable table =
        new LakeTable(
            TableIdentifier.of("many", name),
            new TableName("many", name),
            anyTable,
            pipeline.name());
    firn.activity().tables().decided(table, status, reason);
  }
}
