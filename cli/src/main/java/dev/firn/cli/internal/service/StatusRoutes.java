package dev.firn.cli.internal.service;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.cli.internal.service.BackgroundReading.Reading;
import dev.firn.engine.admin.PipelineStatus;
import dev.firn.engine.config.LiveSettings;
import dev.firn.engine.context.PipelineControl;
import dev.firn.engine.runtime.IngestEngine;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.time.InstantSource;
import java.util.Map;
import java.util.concurrent.Executor;
import org.eclipse.jetty.server.Request;

/** Answers {@code /status}, {@code /metrics} and {@code /healthz}, without waiting for anything. */
final class StatusRoutes {
  /** Longer than the page waits between two requests. */
  private static final Duration LINGER_TIME = Duration.ofSeconds(3);

  /** A page that has not asked for this long is taken to be closed. */
  private static final Duration PAGE_TIMEOUT = Duration.ofSeconds(10);

  private final IngestEngine engine;
  private final PipelineControl control;
  private final LiveSettings live;
  private final ThroughputHistory throughput;

  /** The two are read apart, so that a frozen source leaves the lake's figures current. */
  private final BackgroundReading<PipelineStatus.Stored> lake;

  private final BackgroundReading<PipelineStatus> log;
  private volatile boolean sourceWasUnreachable;
  private volatile Instant pageSeenAt = Instant.EPOCH;

  StatusRoutes(IngestEngine engine, LiveSettings live) {
    this.engine = engine;
    this.control = engine.control();
    this.live = live;
    this.throughput = new ThroughputHistory(control.activity());
    throughput.sample(Instant.now());
    Executor threads = task -> DaemonThreads.newThread("firn-status", task).start();
    this.lake = new BackgroundReading<>(engine::storedStatus, threads, InstantSource.system());
    this.log = new BackgroundReading<>(this::readLog, threads, InstantSource.system());
  }

  Map<String, WebServer.Route> routes() {
    return Map.of(
        WebServer.HEALTH_PATH,
        WebServer.Route.readOnly(() -> overview(lake.last(), log.last()).state().healthReply()),
        "/status",
        this::status,
        "/metrics",
        WebServer.Route.readOnly(() -> PrometheusMetrics.of(overview(lake.get(), log.get()))));
  }

  /** To be called every {@link ThroughputHistory#PERIOD}. */
  void tick() {
    throughput.sample(Instant.now());
    lake.refreshIfIdle();
    log.refreshIfIdle();
  }

  /** If the engine has ended for a cause, lets an open page ask once more, and so show it. */
  void linger() {
    if (control.activity().health().decision().isPresent()
        && !control.isStopped()
        && pageSeenAt.plus(PAGE_TIMEOUT).isAfter(Instant.now())) {
      try {
        Thread.sleep(LINGER_TIME.toMillis());
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
      }
    }
  }

  private HttpReply status(Request request) throws IOException {
    if (AccessControl.isFromPage(request)) {
      pageSeenAt = Instant.now();
    }
    return WebServer.Route.readOnly(this::statusJson).answer(request).compressedFor(request);
  }

  private HttpReply statusJson() {
    ObjectNode json = OverviewJson.of(overview(lake.get(), log.get()), live.refusal());
    throughput.addTo(json.putArray("throughput"));
    return HttpReply.json(json);
  }

  private PipelineOverview overview(
      Reading<PipelineStatus.Stored> stored, Reading<PipelineStatus> logStatus) {
    return new PipelineOverview(
        control.activity(), control.settings(), stored, logStatus, Instant.now());
  }

  /** Once the source is back, the engine need not sit out the rest of its delay. */
  private PipelineStatus readLog() {
    PipelineStatus status = engine.logStatus();
    boolean unreachable = status.health() == PipelineStatus.Health.SOURCE_UNREACHABLE;
    if (sourceWasUnreachable && !unreachable && !control.activity().health().isInSession()) {
      control.wake();
    }
    sourceWasUnreachable = unreachable;
    return status;
  }
}
