package dev.firn.cli.internal.service;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.util.HashMap;
import java.util.Map;
import java.util.zip.GZIPOutputStream;
import org.eclipse.jetty.http.HttpHeader;
import org.eclipse.jetty.server.Request;

/** An HTTP response, with its whole body in memory. */
record HttpReply(int status, Map<String, String> headers, ByteBuffer body) {
  static final String JSON = "application/json";

  static HttpReply of(int status, String type, String body) {
    return new HttpReply(status, Map.of("Content-Type", type), UTF_8.encode(body));
  }

  static HttpReply empty(int status) {
    return new HttpReply(status, Map.of(), ByteBuffer.allocate(0));
  }

  static HttpReply json(JsonNode json) {
    return of(200, JSON, json.toPrettyString() + "\n");
  }

  /**
   * An error in the format of Iceberg's REST protocol, which every route uses so that a catalog's
   * client can show the message.
   */
  static HttpReply error(int status, String type, String message) {
    ObjectNode json = JsonNodeFactory.instance.objectNode();
    json.putObject("error").put("message", message).put("type", type).put("code", status);
    return of(status, JSON, json + "\n");
  }

  /** This reply, compressed if the client takes that. */
  HttpReply compressedFor(Request request) throws IOException {
    if (!request.getHeaders().getQualityCSV(HttpHeader.ACCEPT_ENCODING).contains("gzip")) {
      return this;
    }
    ByteArrayOutputStream compressed = new ByteArrayOutputStream();
    try (GZIPOutputStream gzip = new GZIPOutputStream(compressed)) {
      Channels.newChannel(gzip).write(body.duplicate());
    }
    return new HttpReply(status, headers, ByteBuffer.wrap(compressed.toByteArray()))
        .withHeader("Content-Encoding", "gzip")
        .withHeader("Vary", "Accept-Encoding");
  }

  HttpReply withHeader(String header, String value) {
    Map<String, String> more = new HashMap<>(headers);
    more.put(header, value);
    return new HttpReply(status, more, body);
  }
}
