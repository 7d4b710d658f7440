package dev.firn.engine.internal.notify;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.Base64;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Posts JSON to one URL. It follows no redirect, and reads nothing of the answer but its status.
 */
final class Webhook {
  private static final Duration TIMEOUT = Duration.ofSeconds(30);
  private static final long POLL_MILLIS = 250;

  private final URI url;

  /** Most runs have nothing to tell, and then need neither its threads nor its certificates. */
  private @Nullable HttpClient client;

  Webhook(URI url) {
    this.url = url;
  }

  /**
   * Returns why the receiver did not take the message, if it did not. That never has any part of
   * the URL, as an exception's message may.
   *
   * @param abandoned is asked a few times a second whether to stop waiting for the answer
   */
  Optional<String> post(String json, BooleanSupplier abandoned) throws InterruptedException {
    Future<HttpResponse<InputStream>> answer =
        client().sendAsync(request(json), HttpResponse.BodyHandlers.ofInputStream());
    try {
      while (!abandoned.getAsBoolean()) {
        try {
          return refusal(answer.get(POLL_MILLIS, MILLISECONDS));
        } catch (TimeoutException expected) {
          // The request's own timeout ends the wait.
        }
      }
      return Optional.of("no answer yet");
    } catch (ExecutionException | IOException e) {
      return Optional.of(Objects.requireNonNullElse(e.getCause(), e).getClass().getSimpleName());
    } finally {
      answer.cancel(true);
    }
  }

  private static Optional<String> refusal(HttpResponse<InputStream> response) throws IOException {
    response.body().close();
    int status = response.statusCode();
    return status / 100 == 2 ? Optional.empty() : Optional.of("status " + status);
  }

  private HttpRequest request(String json) {
    HttpRequest.Builder request =
        HttpRequest.newBuilder(url)
            .timeout(TIMEOUT)
            .header("Content-Type", "application/json")
            .POST(HttpRequest.BodyPublishers.ofString(json));
    if (url.getUserInfo() != null) {
      String login = url.getUserInfo() + (url.getUserInfo().contains(":") ? "" : ":");
      request.header(
          "Authorization", "Basic " + Base64.getEncoder().encodeToString(login.getBytes(UTF_8)));
    }
    return request.build();
  }

  private HttpClient client() {
    if (client == null) {
      // Some receivers drop a request that asks to upgrade to HTTP/2.
      client = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    }
    return client;
  }
}
