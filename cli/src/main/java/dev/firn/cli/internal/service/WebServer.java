package dev.firn.cli.internal.service;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.engine.config.HttpSettings;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeSet;
import java.util.function.Supplier;
import org.eclipse.jetty.http.HttpHeader;
import org.eclipse.jetty.http.HttpHeaderValue;
import org.eclipse.jetty.http.UriCompliance;
import org.eclipse.jetty.server.Handler;
import org.eclipse.jetty.server.HttpConfiguration;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.ServerConnector;
import org.eclipse.jetty.util.Callback;
import org.eclipse.jetty.util.thread.QueuedThreadPool;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The HTTP server. It checks access, and passes each request to its route. */
final class WebServer implements AutoCloseable {
  static final String HEALTH_PATH = "/healthz";

  private static final Logger LOG = LoggerFactory.getLogger(WebServer.class);
  private static final Map<String, String> COMMON_HEADERS =
      Map.of(
          "Cache-Control", "no-cache",
          "X-Content-Type-Options", "nosniff",
          "Content-Security-Policy", "default-src 'self'; base-uri 'none'; frame-ancestors 'none'");

  /** Answers the requests for a path. */
  interface Route {
    HttpReply answer(Request request) throws IOException;

    /** A route that accepts only GET and HEAD. */
    static Route readOnly(Supplier<HttpReply> content) {
      return request ->
          List.of("GET", "HEAD").contains(request.getMethod())
              ? content.get()
              : notAllowed("GET, HEAD");
    }

    static HttpReply notAllowed(String methods) {
      return HttpReply.error(405, "BadRequestException", "This path takes " + methods + ".")
          .withHeader("Allow", methods);
    }
  }

  private final Server server = new Server(new QueuedThreadPool(32, 2));
  private final AccessControl access;
  private final Map<String, Route> routes;

  /** Starts listening. The routes are keyed by the first segment of their paths. */
  WebServer(HttpSettings settings, Map<String, Route> routes) {
    this.access = new AccessControl(settings.token());
    this.routes = routes;
    HttpConfiguration http = new HttpConfiguration();
    http.setSendServerVersion(false);
    // Iceberg's REST protocol puts %1F between the levels of a namespace. No path names a file.
    http.setUriCompliance(
        UriCompliance.DEFAULT.with("iceberg", UriCompliance.Violation.SUSPICIOUS_PATH_CHARACTERS));
    ServerConnector connector = new ServerConnector(server, 1, 1, new HttpConnectionFactory(http));
    connector.setHost(settings.host());
    connector.setPort(settings.port());
    server.addConnector(connector);
    server.setHandler(
        new Handler.Abstract() {
          @Override
          public boolean handle(Request request, Response response, Callback callback) {
            HttpReply reply = answer(request);
            // A connection with an unread body is closed, and a client must be told not to reuse
            // it.
            if (!request.consumeAvailable()) {
              response.getHeaders().put(HttpHeader.CONNECTION, HttpHeaderValue.CLOSE);
            }
            response.setStatus(reply.status());
            COMMON_HEADERS.forEach(response.getHeaders()::put);
            reply.headers().forEach(response.getHeaders()::put);
            response.write(true, reply.body().asReadOnlyBuffer(), callback);
            return true;
          }
        });
    try {
      server.start();
    } catch (Exception e) {
      close();
      throw new FirnException.OutsideFailure(
          "Cannot listen on %s, port %d: %s. If Firn is running already, leave it; else set another http.host or http.port."
              .formatted(settings.host(), settings.port(), Failures.describe(e)),
          e);
    }
    LOG.info("Listening on {}", settings);
  }

  @Override
  public void close() {
    try {
      server.stop();
    } catch (Exception e) {
      LOG.warn("The HTTP server did not stop cleanly: {}", Failures.describe(e));
    }
  }

  private HttpReply answer(Request request) {
    String path = Request.getPathInContext(request);
    Optional<HttpReply> refusal =
        path.equals(HEALTH_PATH) ? Optional.empty() : access.check(request);
    if (refusal.isPresent()) {
      return refusal.get();
    }
    Route route =
        routes.get(path.startsWith(RestCatalogRoute.PATH + "/") ? RestCatalogRoute.PATH : path);
    if (route == null) {
      String paths = String.join(" ", new TreeSet<>(routes.keySet()));
      return HttpReply.error(
          404, "NotFoundException", "There is no such path. There are: " + paths);
    }
    try {
      return route.answer(request);
    } catch (FirnException.BadSettings e) {
      return HttpReply.error(400, "BadRequestException", String.valueOf(e.getMessage()));
    } catch (FirnException e) {
      return HttpReply.error(503, "ServiceUnavailableException", String.valueOf(e.getMessage()));
    } catch (IOException | RuntimeException e) {
      LOG.warn("A request failed: {}", Failures.describe(e));
      return HttpReply.error(
          500, "ServiceFailureException", "The request failed. Firn's log says why.");
    }
  }
}
