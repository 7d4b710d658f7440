package dev.firn.engine.events;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.catalog.FirnException;
import dev.firn.engine.checkpoint.SourceStateReader;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.source.SourceMonitor;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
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
  void aServiceTellsOfAnOutageThatItsReceiverSleptThroughAndOfAGap() throws InterruptedException {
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

  private static void await(BooleanSupplier condition) throws InterruptedException {
    Instant deadline = Instant.now().plus(Duration.ofMinutes(1));
    while (!condition.getAsBoolean()) {
      assertThat(Instant.now()).isBefore(deadline);
      Thread.sleep(20);
    }
  }
}
