package dev.firn.cli.internal.service;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.engine.config.HttpSettings;
import dev.firn.engine.config.LakeSettings;
import dev.firn.engine.config.LiveSettings;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.runtime.IngestEngine;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * What {@code firn run} and {@code firn serve} run in the background: the HTTP server, and the
 * watch on the pipeline file.
 */
public final class PipelineService implements AutoCloseable {
  private static final Duration FILE_POLL_INTERVAL = Duration.ofMillis(500);
  private static final Map<String, String> PAGE_RESOURCE_TYPES =
      Map.of(
          "page.css",
          "text/css",
          "dom.js",
          "text/javascript",
          "page.js",
          "text/javascript",
          "icon.svg",
          "image/svg+xml");

  private final ScheduledExecutorService timer =
      Executors.newScheduledThreadPool(2, task -> DaemonThreads.newThread("firn-service", task));
  private final Map<String, WebServer.Route> routes = new HashMap<>();
  private @Nullable RestCatalogRoute catalog;
  private @Nullable StatusRoutes status;
  private @Nullable WebServer server;

  private PipelineService() {}

  /** For an engine that is about to run. It listens only if the settings have {@code http}. */
  public static PipelineService startWithEngine(IngestEngine engine, LiveSettings live) {
    PipelineService service = new PipelineService();
    Optional<HttpSettings> http = live.settings().service().http();
    if (http.isPresent()) {
      service.addRoutes(engine, live);
      service.listen(http.get(), live.settings().lake());
    }
    service.schedule(FILE_POLL_INTERVAL, () -> live.poll(engine::changeSettings));
    return service;
  }

  /** Serves only the REST catalog and the health check. */
  public static PipelineService startCatalogOnly(PipelineSettings settings) {
    RestCatalogRoute.requireEmbedded(settings.lake());
    PipelineService service = new PipelineService();
    service.routes.put(
        WebServer.HEALTH_PATH, WebServer.Route.readOnly(ServiceState.RUNNING::healthReply));
    service.listen(settings.service().http().orElse(HttpSettings.DEFAULT), settings.lake());
    return service;
  }

  @Override
  public void close() {
    timer.shutdownNow();
    if (status != null) {
      status.linger();
    }
    if (server != null) {
      server.close();
    }
    if (catalog != null) {
      catalog.close();
    }
  }

  private void addRoutes(IngestEngine engine, LiveSettings live) {
    status = new StatusRoutes(engine, live);
    schedule(ThroughputHistory.PERIOD, status::tick);
    routes.putAll(status.routes());
    routes.put("/config", new ConfigRoute(live, engine));
    routes.put("/", resource("page.html", "text/html"));
    PAGE_RESOURCE_TYPES.forEach((name, type) -> routes.put("/" + name, resource(name, type)));
  }

  private void listen(HttpSettings http, LakeSettings lake) {
    catalog = new RestCatalogRoute(lake);
    routes.put(RestCatalogRoute.PATH, catalog);
    server = new WebServer(http, routes);
  }

  @SuppressWarnings(
      "FutureReturnValueIgnored") // failures are logged, and the timer is shut down as a whole
  private void schedule(Duration period, Runnable task) {
    timer.scheduleWithFixedDelay(
        () -> {
          try {
            task.run();
          } catch (RuntimeException e) {
            LoggerFactory.getLogger(PipelineService.class)
                .warn("This is a fault in Firn. Please report it.", e);
          }
        },
        period.toMillis(),
        period.toMillis(),
        TimeUnit.MILLISECONDS);
  }

  private static WebServer.Route resource(String name, String type) {
    try (InputStream content = requireNonNull(PipelineService.class.getResourceAsStream(name))) {
      HttpReply reply =
          HttpReply.of(200, type + "; charset=utf-8", new String(content.readAllBytes(), UTF_8));
      return WebServer.Route.readOnly(() -> reply);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
