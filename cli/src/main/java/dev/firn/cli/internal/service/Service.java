package dev.firn.cli.internal.service;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.internal.Daemons;
import dev.firn.engine.internal.run.Control;
import dev.firn.engine.internal.run.Engine;
import dev.firn.engine.internal.settings.HttpSettings;
import dev.firn.engine.internal.settings.LakeSettings;
import dev.firn.engine.internal.settings.LiveSettings;
import dev.firn.engine.internal.settings.PipelineSettings;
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
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * All that goes on beside an engine, or without one: the HTTP routes, and watching the pipeline
 * file.
 */
public final class Service implements AutoCloseable {
  private static final Duration FILE_POLL = Duration.ofMillis(500);
  private static final Map<String, String> PAGE =
      Map.of("page.css", "text/css", "page.js", "text/javascript", "icon.svg", "image/svg+xml");

  private final ScheduledExecutorService timer =
      Executors.newScheduledThreadPool(2, task -> Daemons.thread("firn-service", task));
  private final Map<String, WebServer.Route> routes = new HashMap<>();
  private @Nullable RestCatalog catalog;
  private @Nullable WebServer server;

  private Service() {}

  /** For an engine that is about to run. It listens only if the settings have {@code http}. */
  public static Service beside(Engine engine, LiveSettings live) {
    Service service = new Service();
    Optional<HttpSettings> http = live.settings().service().http();
    if (http.isPresent()) {
      service.addRoutes(engine, live);
      service.listen(http.get(), live.settings().lake());
    }
    service.every(FILE_POLL, () -> live.poll(engine::change));
    return service;
  }

  /** Only the catalog. */
  public static Service ofCatalog(PipelineSettings settings) {
    RestCatalog.requireEmbedded(settings.lake());
    Service service = new Service();
    service.routes.put(WebServer.HEALTH, WebServer.Route.reading(() -> health(true)));
    service.listen(settings.service().http().orElse(HttpSettings.DEFAULT), settings.lake());
    return service;
  }

  @Override
  public void close() {
    timer.shutdownNow();
    if (server != null) {
      server.close();
    }
    if (catalog != null) {
      catalog.close();
    }
  }

  private void addRoutes(Engine engine, LiveSettings live) {
    Control control = engine.control();
    StatusReader status = new StatusReader(engine::status);
    Supplier<Overview> overview =
        () -> new Overview(status.get(), control.activity(), control.settings());
    Throughput throughput = new Throughput(control.activity());
    every(Throughput.PERIOD, throughput::sample);
    routes.put(
        WebServer.HEALTH,
        WebServer.Route.reading(() -> health(control.activity().failure().isEmpty())));
    routes.put(
        "/status",
        WebServer.Route.reading(
            () -> {
              ObjectNode json = overview.get().toJson(live.refusal());
              throughput.addTo(json.putArray("throughput"));
              return Reply.json(json);
            }));
    routes.put("/metrics", WebServer.Route.reading(() -> Metrics.of(overview.get())));
    routes.put("/config", new ConfigRoute(live, engine));
    routes.put("/", resource("page.html", "text/html"));
    PAGE.forEach((name, type) -> routes.put("/" + name, resource(name, type)));
  }

  private void listen(HttpSettings http, LakeSettings lake) {
    catalog = new RestCatalog(lake);
    routes.put(RestCatalog.PATH, catalog);
    server = new WebServer(http, routes);
  }

  @SuppressWarnings(
      "FutureReturnValueIgnored") // failures are logged, and the timer is shut down as a whole
  private void every(Duration period, Runnable task) {
    timer.scheduleWithFixedDelay(
        () -> {
          try {
            task.run();
          } catch (RuntimeException e) {
            LoggerFactory.getLogger(Service.class)
                .warn("This is a fault in Firn. Please report it.", e);
          }
        },
        0,
        period.toMillis(),
        TimeUnit.MILLISECONDS);
  }

  /** Anyone may ask, so it does not say what is wrong. */
  private static Reply health(boolean well) {
    return Reply.of(well ? 200 : 503, "text/plain", well ? "ok\n" : "failing\n");
  }

  private static WebServer.Route resource(String name, String type) {
    try (InputStream content = requireNonNull(Service.class.getResourceAsStream(name))) {
      Reply reply =
          Reply.of(200, type + "; charset=utf-8", new String(content.readAllBytes(), UTF_8));
      return WebServer.Route.reading(() -> reply);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
