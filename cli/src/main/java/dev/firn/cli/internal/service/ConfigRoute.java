package dev.firn.cli.internal.service;

import com.fasterxml.jackson.core.JsonLocation;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.FirnException;
import dev.firn.engine.config.LiveSettings;
import dev.firn.engine.runtime.IngestEngine;
import java.io.IOException;
import org.eclipse.jetty.server.Request;

/** Shows and changes the live settings. */
record ConfigRoute(LiveSettings settings, IngestEngine engine) implements WebServer.Route {
  private static final int MAX_BODY_BYTES = 1 << 20;
  private static final JsonMapper STRICT =
      JsonMapper.builder()
          .enable(StreamReadFeature.STRICT_DUPLICATE_DETECTION)
          .enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS)
          .build();

  @Override
  public HttpReply answer(Request request) throws IOException {
    switch (request.getMethod()) {
      case "GET", "HEAD" -> {}
      case "POST" -> settings.patch(patch(request), engine::changeSettings);
      default -> {
        return WebServer.Route.notAllowed("GET, HEAD, POST");
      }
    }
    return HttpReply.json(settings.toJson());
  }

  private static JsonNode patch(Request request) throws IOException {
    byte[] body = Request.asInputStream(request).readNBytes(MAX_BODY_BYTES + 1);
    if (body.length > MAX_BODY_BYTES) {
      throw new FirnException.BadSettings("The request is larger than 1 MB.");
    }
    String place = "";
    try {
      if (STRICT.readTree(body) instanceof ObjectNode patch) {
        return patch;
      }
    } catch (JsonProcessingException e) {
      JsonLocation at = e.getLocation();
      place =
          at == null ? "" : " See line %d, column %d.".formatted(at.getLineNr(), at.getColumnNr());
    }
    throw new FirnException.BadSettings(
        "The request must be one JSON object with no key twice, such as {\"paused\": true}."
            + place);
  }
}
