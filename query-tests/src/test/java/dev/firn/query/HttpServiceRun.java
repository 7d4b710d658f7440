package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import dev.firn.engine.config.HttpSettings;
import dev.firn.engine.config.LiveSettings;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.context.PipelineControl;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.source.support.JsonTrees;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.Map;
import java.util.function.BooleanSupplier;

/**
 * {@code firn run} with its HTTP routes, on threads of this JVM. The file must have {@code http}.
 */
final class HttpServiceRun implements AutoCloseable {
  private static final HttpClient CLIENT =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

  private final HttpSettings http;
  private final dev.firn.cli.internal.service.PipelineService routes;
  private final BackgroundRun engine;
  private final PipelineControl control;

  HttpServiceRun(PipelineFixture fixture) {
    LiveSettings live = new LiveSettings(fixture.file(), Map.of());
    IngestEngine running = new IngestEngine(live.settings());
    this.http = live.settings().service().http().orElseThrow();
    this.routes = dev.firn.cli.internal.service.PipelineService.startWithEngine(running, live);
    this.control = running.control();
    this.engine = new BackgroundRun(running);
  }

  static int freePort() {
    try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      return socket.getLocalPort();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  PipelineActivity activity() {
    return control.activity();
  }

  PipelineControl control() {
    return control;
  }

  String url() {
    return http.toString();
  }

  void await(String what, BooleanSupplier condition) {
    engine.await(what, condition);
  }

  /** Sends exactly these headers, as names and values in turn. */
  HttpResponse<String> send(String method, String path, String body, String... headers) {
    HttpRequest.Builder request =
        HttpRequest.newBuilder(URI.create(url() + path))
            .method(method, HttpRequest.BodyPublishers.ofString(body));
    for (int i = 0; i < headers.length; i += 2) {
      request.header(headers[i], headers[i + 1]);
    }
    return CLIENT.sendAsync(request.build(), HttpResponse.BodyHandlers.ofString()).join();
  }

  /** The body of an answer that must be a success. */
  String get(String path) {
    HttpResponse<String> response = authorized("GET", path, "");
    assertThat(response.statusCode()).as(response.body()).isEqualTo(200);
    return response.body();
  }

  JsonNode json(String path) {
    return JsonTrees.parse(get(path));
  }

  /** A table's entry in {@code /status}, or a missing node. */
  JsonNode table(String name) {
    return json("/status")
        .path("tables")
        .valueStream()
        .filter(table -> table.path("table").asText().equals(name))
        .findAny()
        .orElse(MissingNode.getInstance());
  }

  void awaitRows(String table, long rows) {
    await(table + " has " + rows + " rows", () -> table(table).path("rows").asLong(-1) == rows);
  }

  /** Posts JSON in which single quotes stand for double ones. */
  HttpResponse<String> configure(String patch) {
    return authorized("POST", "/config", patch.replace('\'', '"'));
  }

  @Override
  public void close() {
    try (routes) {
      engine.close();
    }
  }

  private HttpResponse<String> authorized(String method, String path, String body) {
    return http.token().isPresent()
        ? send(method, path, body, "Authorization", "Bearer " + http.token().get())
        : send(method, path, body);
  }
}
