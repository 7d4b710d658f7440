package dev.firn.benchmarks.cloud;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;

class MeteredRelayTest {
  @Test
  void sortsRequestsAsS3PricesThemAndCountsBytesEachWay() throws Exception {
    HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
    server.createContext(
        "/",
        exchange -> {
          exchange.getRequestBody().readAllBytes();
          exchange.sendResponseHeaders(200, 100_000);
          exchange.getResponseBody().write(new byte[100_000]);
          exchange.close();
        });
    server.start();
    HttpClient client = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    try (MeteredRelay relay = new MeteredRelay(server.getAddress().getPort(), Duration.ZERO)) {
      for (String request :
          List.of(
              "GET /b/k",
              "GET /b?list-type=2&prefix=p",
              "PUT /b/k",
              "POST /b/k?uploads",
              "POST /b?delete",
              "DELETE /b/k")) {
        String[] words = request.split(" ", -1);
        byte[] body = new byte[words[0].equals("PUT") ? 300_000 : 0];
        client.send(
            HttpRequest.newBuilder(URI.create(relay.uri() + words[1]))
                .method(words[0], BodyPublishers.ofByteArray(body))
                .build(),
            BodyHandlers.discarding());
      }

      Traffic store = relay.asStore();
      assertThat(List.of(store.reads(), store.writes(), store.deletes()))
          .containsExactly(1.0, 3.0, 2.0);
      assertThat(store.bytesRead()).isBetween(600_000.0, 602_000.0);
      assertThat(store.bytesWritten()).isBetween(300_000.0, 302_000.0);
      assertThat(relay.asCatalog().catalog()).isEqualTo(6);
    } finally {
      server.stop(0);
    }
  }
}
