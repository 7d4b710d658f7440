package dev.firn.engine.events;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.address.OpenLake;
import dev.firn.catalog.storage.LakeUsage;
import dev.firn.engine.checkpoint.SourceStateReader;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.context.PipelineControl;
import dev.firn.engine.context.PipelineHealth;
import dev.firn.engine.internal.notify.Notifier;
import dev.firn.engine.plan.TableState.Status;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.source.SourceMonitor;
import dev.firn.source.support.Polling;
import dev.firn.source.table.TableName;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What {@code notify.url} is told. Each command has a new engine, as on a new machine. */
class NotificationsTest {
  @AutoClose private final WebhookReceiver receiver = new WebhookReceiver();
  private final AtomicBoolean sourceDown = new AtomicBoolean();
  private final AtomicInteger refusals = new AtomicInteger();
  private EventPipeline files;

  @BeforeEach
  void syncOnce(@TempDir Path folder) {
    files = new EventPipeline(folder);
    rule("");
    files.add("2", files.change("a", "c", "{'id':1,'n':1,'card':'4111'}"));
    files.sync();
  }

  @Test
  void aParkedTableIsToldOnceForEachTimeAndWithoutItsReason() {
    rule(", deletes: soft");
    String reason = files.syncParking("mill.a");
    files.syncParking("mill.a");

    assertThat(receiver.events()).containsExactly("parked");
    JsonNode json = receiver.taken().get(0);
    assertThat(json.fieldNames())
        .toIterable()
        .containsExactly("text", "event", "pipeline", "time", "table");
    assertThat(json.path("table").asText()).isEqualTo("mill.a");
    assertThat(reason).contains("soft");
    assertThat(json.path("text").asText()).contains("mill.a", "firn status").doesNotContain("soft");
    assertThat(receiver.authorization()).isEqualTo("Basic ZmlybjpzM2NyZXQ=");

    assertThat(files.recopy("mill.a")).isEmpty();
    rule("");
    files.syncParking("mill.a");
    assertThat(receiver.events()).containsExactly("parked", "parked");
  }

  @Test
  void whatASilentReceiverMissedComesWithTheNextSyncAndNamesStayText() {
    files.add("2", files.change("a", "c", "{'id':2,'<!channel>`&':'4242'}"));
    receiver.refuse(WebhookReceiver.SILENCE);
    files.sync();
    assertThat(receiver.taken()).isEmpty();

    receiver.refuse(503);
    files.sync();
    files.sync();

    assertThat(receiver.hasRefusedAll()).isTrue();
    assertThat(receiver.events()).containsExactly("held");
    JsonNode json = receiver.taken().get(0);
    assertThat(json.path("column").asText()).isEqualTo("<!channel>`&");
    assertThat(json.path("text").asText()).contains("`&lt;!channel&gt;?&amp;`");
  }

  @Test
  void aGapAndAFailureAreToldOnceHoweverManySyncsMeetThem() {
    files.add("1", files.change("a", "c", "{'id':2}"));
    for (int sync = 0; sync < 2; sync++) {
      assertThatThrownBy(files::sync).hasMessageContaining("gap");
    }
    files.engine().recopyAll();
    assertThat(receiver.events()).containsExactly("gap", "recovered");

    sourceDown.set(true);
    for (int sync = 0; sync < 2; sync++) {
      assertThatThrownBy(() -> engine().sync()).hasMessageContaining("4111");
    }
    files.sync();
    files.sync();
    assertThat(receiver.events()).containsExactly("gap", "recovered", "failing", "recovered");
    assertThat(receiver.taken().toString()).doesNotContain("4111", "s3cret");
  }

  @Test
  void aServiceTellsOfAnOutageThatItsReceiverSleptThroughAndOfAGap() {
    IngestEngine engine = engine();
    CompletableFuture<Void> service = CompletableFuture.runAsync(engine::run);
    try {
      await(() -> engine.control().activity().currentAsOf().isPresent());
      assertThatThrownBy(files::sync).hasMessageContaining("already being written");
      assertThat(receiver.taken()).isEmpty();

      receiver.refuse(500, 429, 404);
      sourceDown.set(true);
      // New rules start a new session.
      rule(", compatibility: none");
      engine.control().changeSettings(files.load());
      await(() -> refusals.get() > 0);
      sourceDown.set(false);
      await(() -> receiver.taken().size() == 2);

      files.add("1", files.change("a", "c", "{'id':2}"));
      await(() -> receiver.taken().size() == 3);
      files.engine().recopyAll();
      await(() -> receiver.events().get(receiver.taken().size() - 1).equals("recovered"));
    } finally {
      engine.control().stop();
      service.join();
    }
    assertThat(receiver.events()).containsExactly("failing", "recovered", "gap", "recovered");
  }

  @Test
  void aServiceDoesNotRepeatWhatACommandHasToldWhileItWasIdle() {
    rule(", deletes: soft");
    PipelineSettings settings = files.load();
    PipelineControl control = files.engine().control();
    AtomicInteger readings = new AtomicInteger();
    Notifier.duringService(
        settings,
        () -> countClosing(settings.lake().open(), readings),
        control,
        () -> {
          await(() -> readings.get() > 0);
          files.syncParking("mill.a");
          control
              .activity()
              .tables()
              .decided("mill.a", new TableName("mill", "a"), Status.PARKED, "");
        });

    assertThat(receiver.events()).containsExactly("parked");
  }

  @Test
  void aStandbyThatLosesTheLakeTellsNothingUntilItFailsToTakeOver() {
    PipelineSettings settings = files.load();
    PipelineControl control = files.engine().control();
    PipelineHealth health = control.activity().health();
    AtomicBoolean lakeDown = new AtomicBoolean(true);
    health.setStandby("Another service has the pipeline.");
    Notifier.duringService(
        settings,
        () -> {
          if (lakeDown.get()) {
            refusals.incrementAndGet();
            throw new FirnException.OutsideFailure("The lake is down.");
          }
          return settings.lake().open();
        },
        control,
        () -> {
          health.failed("The lake is down.", Optional.of(Instant.now()));
          await(() -> refusals.get() > 0);
          health.failed("The lake is still down.", Optional.of(Instant.now()));
          await(() -> refusals.get() > 1);
          assertThat(receiver.taken()).isEmpty();

          lakeDown.set(false);
          health.failed("The source is down.", Optional.of(Instant.now()));
          await(() -> !receiver.taken().isEmpty());
        });

    assertThat(receiver.events()).containsExactly("failing");
  }

  private static Lake countClosing(Lake lake, AtomicInteger count) {
    return new OpenLake(
        lake.catalog(),
        lake.namespaces(),
        () -> {
          lake.close();
          count.incrementAndGet();
        },
        new LakeUsage());
  }

  private void rule(String keys) {
    files.settings(
        """
        notify: {url: "%s"}
        commit: {interval: 100ms}
        tables: [{match: mill.a, key: id, columns: {card: {exclude: true}}%s}]
        """
            .formatted(receiver.url(), keys));
  }

  private IngestEngine engine() {
    PipelineSettings settings = files.load();
    return new IngestEngine(
        settings,
        settings.lake()::open,
        () -> {
          if (sourceDown.get()) {
            refusals.incrementAndGet();
            throw new FirnException.OutsideFailure("The server says: bad card 4111.");
          }
          return settings.connect(
              () -> SourceStateReader.read(settings, settings.lake()::open), SourceMonitor.NONE);
        });
  }

  private static void await(BooleanSupplier condition) {
    assertThat(Polling.until(condition, Duration.ofMinutes(1), Duration.ofMillis(20))).isTrue();
  }
}
