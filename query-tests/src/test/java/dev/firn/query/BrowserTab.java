package dev.firn.query;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.firn.servers.LocalChromium;
import dev.firn.source.support.JsonTrees;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.net.http.WebSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;

/** One tab of a real browser, driven over the DevTools protocol. */
final class BrowserTab implements AutoCloseable {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final Map<String, Integer> KEY_CODES = Map.of("Tab", 9, "Enter", 13);
  private static LocalChromium browser;

  private final HttpClient client = HttpClient.newHttpClient();
  private final Map<Integer, CompletableFuture<JsonNode>> calls = new ConcurrentHashMap<>();
  private final JsonNode target;
  private final WebSocket socket;
  private int lastId;

  BrowserTab() {
    target = JsonTrees.parse(devTools("new"));
    URI address = URI.create(target.path("webSocketDebuggerUrl").asText());
    socket = client.newWebSocketBuilder().buildAsync(address, new Answers()).join();
    call("Page.enable", Map.of());
    // The tests' proxy has a certificate that it has signed itself.
    call("Security.setIgnoreCertificateErrors", Map.of("ignore", true));
    call("Emulation.setFocusEmulationEnabled", Map.of("enabled", true));
  }

  void open(String url) {
    call("Page.navigate", Map.of("url", url));
  }

  /** Has a script run in each page before the page's own. */
  void beforeEachPage(String script) {
    call("Page.addScriptToEvaluateOnNewDocument", Map.of("source", script));
  }

  void resize(int width, int height) {
    call(
        "Emulation.setDeviceMetricsOverride",
        Map.of("width", width, "height", height, "deviceScaleFactor", 1, "mobile", false));
  }

  JsonNode evaluate(String expression) {
    JsonNode answer =
        call("Runtime.evaluate", Map.of("expression", expression, "returnByValue", true));
    if (answer.has("exceptionDetails")) {
      throw new AssertionError(expression + ": " + answer.at("/result/description").asText());
    }
    return answer.at("/result/value");
  }

  /** What a person can read in each of the elements that a selector finds. */
  List<String> texts(String selector) {
    return JsonTrees.list(
        evaluate(
            "[...document.querySelectorAll(`%s`)].map((n) => n.innerText ?? n.textContent)"
                .formatted(selector)),
        JsonNode::asText);
  }

  String text(String selector) {
    return String.join("\n", texts(selector));
  }

  void awaitText(String selector, String part) {
    await(selector + " shows " + part, () -> text(selector).contains(part));
  }

  void await(String what, BooleanSupplier condition) {
    try {
      Await.until(what, condition);
    } catch (AssertionError e) {
      throw new AssertionError(e.getMessage() + ". The page shows:\n" + text("body"), e);
    }
  }

  void press(String key) {
    int code = KEY_CODES.get(key);
    String text = key.equals("Enter") ? "\r" : "";
    for (String type : List.of("keyDown", "keyUp")) {
      call(
          "Input.dispatchKeyEvent",
          Map.of("type", type, "key", key, "windowsVirtualKeyCode", code, "text", text));
    }
  }

  void type(String text) {
    call("Input.insertText", Map.of("text", text));
  }

  /** Saves what is on the screen, if {@code firn.screenshots} names a folder for that. */
  void screenshot(String name) throws IOException {
    String folder = System.getProperty("firn.screenshots");
    if (folder != null) {
      String png = call("Page.captureScreenshot", Map.of()).path("data").asText();
      Files.write(Path.of(folder, name + ".png"), Base64.getDecoder().decode(png));
    }
  }

  @Override
  public void close() {
    devTools("close/" + target.path("id").asText());
    socket.abort();
  }

  private JsonNode call(String method, Map<String, Object> parameters) {
    CompletableFuture<JsonNode> answer = new CompletableFuture<>();
    calls.put(++lastId, answer);
    JsonNode request =
        JSON.valueToTree(Map.of("id", lastId, "method", method, "params", parameters));
    socket.sendText(request.toString(), true).join();
    JsonNode message = answer.orTimeout(Await.TIMEOUT.toSeconds(), TimeUnit.SECONDS).join();
    if (message.has("error")) {
      throw new AssertionError(method + ": " + message.path("error"));
    }
    return message.path("result");
  }

  private String devTools(String command) {
    URI uri = URI.create("http://127.0.0.1:" + sharedBrowser().port() + "/json/" + command);
    HttpRequest request =
        HttpRequest.newBuilder(uri)
            .version(HttpClient.Version.HTTP_1_1)
            .PUT(HttpRequest.BodyPublishers.noBody())
            .build();
    return client.sendAsync(request, HttpResponse.BodyHandlers.ofString()).join().body();
  }

  /** It starts when first needed, and ends with the JVM. */
  private static synchronized LocalChromium sharedBrowser() {
    if (browser == null) {
      browser = LocalChromium.start();
    }
    return browser;
  }

  private final class Answers implements WebSocket.Listener {
    private final StringBuilder message = new StringBuilder();

    @Override
    public CompletionStage<?> onText(WebSocket from, CharSequence part, boolean last) {
      message.append(part);
      if (last) {
        JsonNode json = JsonTrees.parse(message.toString());
        message.setLength(0);
        if (json.has("id")) {
          calls.remove(json.path("id").asInt()).complete(json);
        }
      }
      from.request(1);
      return null;
    }
  }
}
