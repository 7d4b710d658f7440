package dev.firn.query;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;

/** In front of a local S3, refuses listings and deletes as a bucket of S3 Tables does. */
final class ManagedBucketProxy implements AutoCloseable {
  private static final Set<String> HOP_HEADERS =
      Set.of("host", "connection", "content-length", "expect", "transfer-encoding");

  final AtomicInteger listings = new AtomicInteger();
  final AtomicInteger deletes = new AtomicInteger();

  private final String store;
  private final ExecutorService threads = Executors.newCachedThreadPool();
  private final HttpClient client =
      HttpClient.newBuilder()
          .version(HttpClient.Version.HTTP_1_1)
          .proxy(HttpClient.Builder.NO_PROXY)
          .build();
  private final HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);

  ManagedBucketProxy(String store) throws IOException {
    this.store = store;
    server.setExecutor(threads);
    server.createContext("/", this::answer);
    server.start();
  }

  String endpoint() {
    return "http://127.0.0.1:" + server.getAddress().getPort();
  }

  @Override
  public void close() {
    server.stop(0);
    threads.shutdownNow();
  }

  private void answer(HttpExchange exchange) throws IOException {
    try (exchange) {
      byte[] body = exchange.getRequestBody().readAllBytes();
      String query = String.valueOf(exchange.getRequestURI().getRawQuery());
      if (query.contains("list-type")) {
        listings.incrementAndGet();
        refuse(exchange, 405, "MethodNotAllowed");
      } else if (exchange.getRequestMethod().equals("DELETE") || query.startsWith("delete")) {
        deletes.incrementAndGet();
        refuse(exchange, 403, "AccessDenied");
      } else {
        forward(exchange, body);
      }
    } catch (InterruptedException closed) {
      Thread.currentThread().interrupt();
    }
  }

  private static void refuse(HttpExchange exchange, int status, String code) throws IOException {
    reply(
        exchange,
        status,
        "<Error><Code>%s</Code><Message>Not here</Message></Error>"
            .formatted(code)
            .getBytes(UTF_8));
  }

  private void forward(HttpExchange exchange, byte[] body)
      throws IOException, InterruptedException {
    HttpRequest.Builder request =
        HttpRequest.newBuilder(URI.create(store + exchange.getRequestURI()))
            .method(exchange.getRequestMethod(), HttpRequest.BodyPublishers.ofByteArray(body))
            // The signature covers the host that the client has used.
            .header("X-Forwarded-Host", exchange.getRequestHeaders().getFirst("Host"));
    exchange
        .getRequestHeaders()
        .forEach(
            (name, values) -> {
              if (!HOP_HEADERS.contains(name.toLowerCase(Locale.ROOT))) {
                values.forEach(value -> request.header(name, value));
              }
            });
    HttpResponse<byte[]> response =
        client.send(request.build(), HttpResponse.BodyHandlers.ofByteArray());
    response.headers().map().forEach(exchange.getResponseHeaders()::put);
    exchange.getResponseHeaders().remove("Transfer-Encoding");
    reply(exchange, response.statusCode(), response.body());
  }

  private static void reply(HttpExchange exchange, int status, byte[] body) throws IOException {
    exchange.getResponseHeaders().set("Connection", "close");
    exchange.sendResponseHeaders(status, body.length == 0 ? -1 : body.length);
    exchange.getResponseBody().write(body);
  }
}
