package dev.firn.cli.internal.service;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import dev.firn.catalog.Lake;
import dev.firn.cli.internal.service.BackgroundReading.Reading;
import dev.firn.engine.admin.PipelineStatus;
import dev.firn.engine.admin.PipelineStatus.Health;
import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.context.PipelineHealth;
import dev.firn.engine.context.RowCounts;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableCreator;
import dev.firn.engine.plan.TableState.Status;
import dev.firn.source.SourceMonitor;
import dev.firn.source.table.TableName;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import org.apache.iceberg.Schema;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What health, status and metrics say as time passes. The test moves the clock. */
class PipelineOverviewTest {
  private static final TableName ORDERS = new TableName("public", "orders");

  private Instant now = Instant.parse("2030-01-01T00:00:00Z");
  private final PipelineActivity activity = new PipelineActivity(() -> now);
  private final PipelineHealth health = activity.health();
  private Reading<PipelineStatus.Stored> stored = unread();
  private Reading<PipelineStatus> log = unread();
  private PipelineSettings settings;
  private LakeTable orders;
  @TempDir private Path folder;
  @AutoClose private Lake lake;

  @BeforeEach
  void startASession() throws IOException {
    configure("");
    lake = Lake.embedded(folder.resolve("lake"));
    TableIdentifier id = TableIdentifier.of("public", "orders");
    Schema schema = new Schema(Types.NestedField.required(1, "id", Types.IntegerType.get()));
    orders = new LakeTable(id, ORDERS, LakeTableCreator.create(lake, id, schema, Map.of()), "shop");
    activity.sessionStarting();
    activity.tables().found(List.of(orders));
    activity.tables().decided(orders, Status.LIVE, "");
  }

  @Test
  void aSessionThatDoesNothingIsStalledHoweverLongItsCommitInterval() throws IOException {
    configure("commit: {interval: 1h}");
    pass(90, () -> {});
    assertThat(healthCheck()).isEqualTo("200 ok");

    pass(1, () -> {});

    assertThat(healthCheck()).isEqualTo("503 stalled");
    assertThat(json().path("health").asText()).isEqualTo("stalled");
    assertThat(metrics()).contains("firn_stalled 1.0", "firn_healthy 0.0", "firn_failing 0.0");
  }

  @Test
  void aStreamThatPollsAndGetsNowhereIsStalledAlthoughTheLakeIsUsed() {
    pass(110, health::polled);
    assertThat(healthCheck()).isEqualTo("200 ok");
    pass(1, health::polled);
    health.lakeUsed();
    assertThat(healthCheck()).isEqualTo("503 stalled");

    activity.caughtUpTo(now);

    assertThat(healthCheck()).isEqualTo("200 ok");
  }

  @Test
  void longWorkThatAdvancesIsHealthy() throws IOException {
    activity.copyStarted("public.orders");
    for (Runnable work :
        List.<Runnable>of(
            () -> activity.addRowsRead("public.orders", 1),
            () -> activity.addChangesRead(1),
            () -> activity.caughtUpTo(now),
            activity.sourceMonitor()::progressed,
            health::lakeUsed)) {
      pass(3600, work);
      assertThat(healthCheck()).isEqualTo("200 ok");
    }
    configure("commit: {interval: 1h}");
    activity.caughtUpTo(now);
    pass(3600, health::polled);
    assertThat(healthCheck()).isEqualTo("200 ok");
  }

  @Test
  void aCopiedTableIsAsOldAsItsLastCopyAlthoughThatMadeNoSnapshot() {
    PipelineStatus.TableStatus unchanged =
        new PipelineStatus.TableStatus(
            "public.orders",
            ORDERS,
            Status.COPIED,
            "it has no key",
            Optional.empty(),
            7,
            Optional.of(now.minus(Duration.ofDays(30))),
            List.of(),
            List.of());
    activity.tables().decided(orders, Status.COPIED, "it has no key");
    activity.committed("public.orders", RowCounts.NONE);
    activity.sessionEnded();
    pass(60, () -> {});

    stored = read(new PipelineStatus.Stored(Optional.empty(), List.of(unchanged)));

    assertThat(metrics()).contains("firn_table_lag_seconds 60.0");
  }

  @Test
  void standingStillOnPurposeIsNoIllness() throws IOException {
    activity.sessionEnded();
    health.setNextSync(now.plus(Duration.ofDays(1)));
    pass(3600, () -> {});
    assertThat(healthCheck()).isEqualTo("200 ok");

    configure("paused: true");
    assertThat(healthCheck()).isEqualTo("200 paused");
    assertThat(json().path("problems")).isEmpty();

    activity.caughtUpTo(now);
    health.setStandby("Another one writes.");
    assertThat(healthCheck()).isEqualTo("200 standby");
    assertThat(metrics()).contains("firn_standby 1.0").doesNotContain("firn_lag_seconds");
  }

  @Test
  void aLongWaitOfThePipelineOrOfAllItsTablesIsAStall() {
    try (SourceMonitor.Wait unused = activity.sourceMonitor().waiting("For transaction 42.")) {
      assertThat(json().at("/attention/0/message").asText()).isEqualTo("For transaction 42.");
      assertThat(healthCheck()).isEqualTo("200 ok");
      pass(11, health::lakeUsed);
      assertThat(healthCheck()).isEqualTo("503 stalled");
      assertThat(json().path("attention")).hasSize(1);
    }
    assertThat(healthCheck()).isEqualTo("200 ok");

    pass(12, () -> activity.waits().set(ORDERS, "For a lock."));
    activity.caughtUpTo(now);

    assertThat(healthCheck()).isEqualTo("503 stalled");
    assertThat(json().at("/tables/0/lag_seconds").asInt()).isEqualTo(11);
    assertThat(metrics()).contains("firn_longest_wait_seconds 11.0");
  }

  @Test
  void firnsOwnWorkOnATableIsShownAndAlarmsNobody() {
    activity.waits().setWorking(ORDERS, "It is being rewritten.");

    pass(3600, health::lakeUsed);

    assertThat(healthCheck()).isEqualTo("200 ok");
    assertThat(json().at("/tables/0/waiting/reason").asText()).isEqualTo("It is being rewritten.");
    assertThat(json().path("attention")).isEmpty();
    assertThat(metrics()).contains("firn_longest_wait_seconds 0.0");
  }

  @Test
  void aParkedTableStaysParkedWhileItIsTriedAgain() {
    activity.tables().decided(orders, Status.PARKED, "It cannot be read.");

    activity.copyStarted("public.orders");

    assertThat(metrics()).contains("firn_parked_tables 1.0");
  }

  @Test
  void theSessionKnowsBetterThanAReadingUntilItHasEnded() {
    activity.tables().decided(orders, Status.PARKED, "It has changed.");
    pass(1, () -> {});
    readTheLake();
    assertThat(json().at("/tables/0/status").asText()).isEqualTo("parked");
    assertThat(metrics()).contains("firn_parked_tables 1.0");

    pass(1, activity::sessionEnded);
    assertThat(json().at("/tables/0/status").asText()).isEqualTo("parked");
    pass(1, this::readTheLake);
    assertThat(json().at("/tables/0/status").asText()).isEqualTo("live");
  }

  @Test
  void oldFiguresAreLeftOutOfTheMetrics() {
    readTheLake();
    readTheLog(Health.OK);
    assertThat(metrics()).contains("firn_table_rows 7.0", "firn_lag_bytes 5.0");

    pass(200, health::progressed);

    assertThat(metrics())
        .contains("firn_reading_age_seconds 200.0", "firn_table_state")
        .doesNotContain("firn_table_rows", "firn_lag_bytes");
    assertThat(json().path("lag_bytes").isNull()).isTrue();
  }

  @Test
  void aFailureIsToldOnceAndEndsWithACommitOrWithALongCopy() {
    Instant retry = now.plusSeconds(8);
    activity.sessionEnded();
    health.failed("Cannot reach it.", Optional.of(retry));
    readTheLog(Health.SOURCE_UNREACHABLE, "Cannot reach it either.");
    assertThat(json().path("problems").toString()).isEqualTo("[\"Cannot reach it.\"]");
    assertThat(json().at("/attention/0/retry_at").asText()).isEqualTo(retry.toString());

    pass(1, activity::sessionStarting);
    activity.copyStarted("public.orders");
    pass(30, () -> activity.addRowsRead("public.orders", 1));
    assertThat(healthCheck()).isEqualTo("503 failing");
    pass(1, () -> activity.addRowsRead("public.orders", 1));

    assertThat(healthCheck()).isEqualTo("200 ok");
    assertThat(json().path("problems")).isEmpty();
    assertThat(json().path("health").asText()).isNotEqualTo("source-unreachable");
  }

  @Test
  void aGapThatOnlyAReadingHasSeenCountsUntilTheEngineGetsOn() {
    readTheLog(Health.GAP, "There is a gap: firn recopy --all");
    assertThat(healthCheck()).isEqualTo("503 gap");
    assertThat(metrics()).contains("firn_gap 1.0");

    pass(1, () -> activity.caughtUpTo(now));

    assertThat(healthCheck()).isEqualTo("200 ok");
  }

  @Test
  void aSteadyLoadIsDrawnSteady() {
    ThroughputHistory history = new ThroughputHistory(activity);
    history.sample(now);
    for (int sample = 1; sample <= 4; sample++) {
      pass(5, () -> activity.addChangesRead(200));
      if (sample % 2 == 0) {
        activity.committed(2000, Duration.ZERO);
      }
      history.sample(now);
    }
    ArrayNode samples = JsonNodeFactory.instance.arrayNode();
    history.addTo(samples);

    assertThat(samples.findValuesAsText("changes_per_second")).hasSize(4).containsOnly("200.0");
  }

  private void pass(int seconds, Runnable eachSecond) {
    for (int second = 0; second < seconds; second++) {
      now = now.plusSeconds(1);
      eachSecond.run();
    }
  }

  private void configure(String more) throws IOException {
    String yaml =
        "name: shop\n"
            + "source: {type: postgres, url: 'postgresql://firn@127.0.0.1:1/unused'}\n"
            + "lake: {path: lake}\n"
            + "cache-dir: cache\n"
            + more;
    settings = PipelineFile.load(Files.writeString(folder.resolve("firn.yaml"), yaml), Map.of());
  }

  private void readTheLake() {
    PipelineStatus.TableStatus table =
        new PipelineStatus.TableStatus(
            "public.orders",
            ORDERS,
            Status.LIVE,
            "",
            Optional.empty(),
            7,
            Optional.empty(),
            List.of(),
            List.of());
    stored = read(new PipelineStatus.Stored(Optional.empty(), List.of(table)));
  }

  private void readTheLog(Health found, String... problems) {
    log =
        read(
            new PipelineStatus(
                "shop",
                found,
                Optional.empty(),
                OptionalLong.of(5),
                OptionalLong.empty(),
                List.of(problems),
                List.of()));
  }

  private <T> Reading<T> read(T value) {
    return new Reading<>(Optional.of(value), now, Optional.empty());
  }

  private static <T> Reading<T> unread() {
    return new Reading<>(Optional.empty(), Instant.MIN, Optional.empty());
  }

  private PipelineOverview overview() {
    return new PipelineOverview(activity, settings, stored, log, now);
  }

  private String healthCheck() {
    HttpReply reply = overview().state().healthReply();
    return reply.status() + " " + UTF_8.decode(reply.body()).toString().strip();
  }

  private JsonNode json() {
    return OverviewJson.of(overview(), Optional.empty());
  }

  /** The series, without their labels. */
  private String metrics() {
    return UTF_8
        .decode(PrometheusMetrics.of(overview()).body())
        .toString()
        .replaceAll("\\{.*}", "");
  }
}
