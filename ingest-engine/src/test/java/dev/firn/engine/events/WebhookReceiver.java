package dev.firn.engine.events;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import dev.firn.source.support.JsonTrees;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;

/** A webhook on loopback, which keeps what it has taken. */
public final class WebhookReceiver implements AutoCloseable {
  /** In place of a status: the request gets no answer. */
  static final int SILENCE = 0;

  private final HttpServer server;
  private final List<JsonNode> taken = new CopyOnWriteArrayList<>();
  private final Queue<Integer> nextStatuses = new ConcurrentLinkedQueue<>();
  private volatile String authorization;

  public WebhookReceiver() {
    try {
      server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    server.createContext("/hooks/s3cret", this::handle);
    server.start();
  }

  public String url() {
    return "http://firn:s3cret@127.0.0.1:" + server.getAddress().getPort() + "/hooks/s3cret";
  }

  /** Refuses the next requests, with one status each. */
  void refuse(Integer... statuses) {
    nextStatuses.addAll(List.of(statuses));
  }

  boolean hasRefusedAll() {
    return nextStatuses.isEmpty();
  }

  List<JsonNode> taken() {
    return taken;
  }

  public List<String> events() {
    return taken.stream().map(json -> json.path("event").asText()).toList();
  }

  String authorization() {
    return authorization;
  }

  @Override
  public void close() {
    server.stop(0);
  }

  private void handle(HttpExchange exchange) throws IOException {
    String body = new String(exchange.getRequestBody().readAllBytes(), UTF_8);
    Integer status = nextStatuses.poll();
    if (status == null) {
      authorization = exchange.getRequestHeaders().getFirst("Authorization");
      taken.add(JsonTrees.parse(body));
    } else if (status == SILENCE) {
      return;
    }
    exchange.sendResponseHeaders(status == null ? 204 : status, -1);
    exchange.close();
  }
}
