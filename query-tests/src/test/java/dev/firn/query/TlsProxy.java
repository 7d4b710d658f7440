package dev.firn.query;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsServer;
import dev.firn.servers.process.Commands;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.util.List;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;

/**
 * A reverse proxy on loopback that ends TLS, and serves a local HTTP server under a path prefix.
 */
final class TlsProxy implements AutoCloseable {
  private static final String PREFIX = "/tools/firn";
  private static final String PASSWORD = "password";
  private static final List<String> OWN_HEADERS =
      List.of("host", "connection", "content-length", "transfer-encoding");

  private final HttpClient client =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
  private final ExecutorService threads = Executors.newCachedThreadPool();
  private final HttpsServer server;
  private final int targetPort;
  private volatile String token;

  TlsProxy(Path folder, int targetPort) throws IOException, GeneralSecurityException {
    this.targetPort = targetPort;
    server = HttpsServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
    server.setHttpsConfigurator(new HttpsConfigurator(selfSigned(folder.resolve("proxy.p12"))));
    server.setExecutor(threads);
    server.createContext(PREFIX + "/", this::forward);
    server.start();
  }

  String url() {
    return "https://127.0.0.1:" + server.getAddress().getPort() + PREFIX + "/";
  }

  /** Sends this token in place of the client's, or with null the client's again. */
  void replaceToken(String replacement) {
    token = replacement;
  }

  @Override
  public void close() {
    server.stop(0);
    threads.shutdownNow();
  }

  private void forward(HttpExchange exchange) throws IOException {
    String path = exchange.getRequestURI().getRawPath().substring(PREFIX.length());
    HttpRequest.Builder request =
        HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + targetPort + path));
    exchange.getRequestHeaders().entrySet().stream()
        .filter(header -> isPassedOn(header.getKey()))
        .forEach(header -> request.header(header.getKey(), header.getValue().get(0)));
    String replacement = token;
    if (replacement != null) {
      request.setHeader("Authorization", "Bearer " + replacement);
    }
    try (exchange) {
      HttpResponse<byte[]> reply;
      try {
        reply = client.sendAsync(request.build(), HttpResponse.BodyHandlers.ofByteArray()).join();
      } catch (CompletionException unreachable) {
        exchange.sendResponseHeaders(502, -1);
        return;
      }
      reply.headers().map().entrySet().stream()
          .filter(header -> isPassedOn(header.getKey()))
          .forEach(header -> exchange.getResponseHeaders().put(header.getKey(), header.getValue()));
      exchange.sendResponseHeaders(reply.statusCode(), reply.body().length);
      exchange.getResponseBody().write(reply.body());
    }
  }

  private static boolean isPassedOn(String header) {
    return OWN_HEADERS.stream().noneMatch(header::equalsIgnoreCase);
  }

  private static SSLContext selfSigned(Path file) throws IOException, GeneralSecurityException {
    Commands.run(
        Commands.of(
            Path.of(System.getProperty("java.home"), "bin", "keytool"),
            List.of("-genkeypair", "-keyalg", "EC", "-dname", "CN=127.0.0.1"),
            "-storepass",
            PASSWORD,
            "-keystore",
            file.toString()));
    KeyManagerFactory keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
    keys.init(KeyStore.getInstance(file.toFile(), PASSWORD.toCharArray()), PASSWORD.toCharArray());
    SSLContext context = SSLContext.getInstance("TLS");
    context.init(keys.getKeyManagers(), null, null);
    return context;
  }
}
