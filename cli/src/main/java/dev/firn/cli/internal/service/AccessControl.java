package dev.firn.cli.internal.service;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.source.support.Hosts;
import java.security.MessageDigest;
import java.util.Base64;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import org.eclipse.jetty.http.HttpHeader;
import org.eclipse.jetty.server.Request;

/**
 * Decides which requests are allowed. With a token, those that carry it. Without one, those from
 * programs on this machine, but not from a web site that is open in a browser here. Such a site
 * could send a request to loopback, or point its own host name there.
 */
final class AccessControl {
  private final Optional<String> token;

  AccessControl(Optional<String> token) {
    this.token = token;
  }

  /** Returns the error for a request that is not allowed. */
  Optional<HttpReply> check(Request request) {
    if (token.isPresent()
        && !MessageDigest.isEqual(
            offeredToken(request).getBytes(UTF_8), token.get().getBytes(UTF_8))) {
      HttpReply refusal =
          HttpReply.error(
              401,
              "NotAuthorizedException",
              "Send http.token as a bearer token, or as the password of any user.");
      // A challenge would make the browser hold the page's request behind a dialog, so that the
      // page could not tell an outdated token from a service that does not answer.
      return Optional.of(
          isFromPage(request)
              ? refusal
              : refusal.withHeader("WWW-Authenticate", "Basic realm=\"Firn\""));
    }
    if (token.isEmpty() && !Hosts.isLoopback(Request.getServerName(request))) {
      return forbidden(
          "Without http.token, Firn answers only to localhost and loopback addresses.");
    }
    // This applies with a token too, because a browser would send the token along by itself.
    boolean changes = !List.of("GET", "HEAD").contains(request.getMethod());
    return changes && isCrossOrigin(request)
        ? forbidden("Firn takes no change from another origin.")
        : Optional.empty();
  }

  /** Whether the status page's script has sent the request. */
  static boolean isFromPage(Request request) {
    return request.getHeaders().contains("X-Requested-With");
  }

  private static boolean isCrossOrigin(Request request) {
    String origin = request.getHeaders().get(HttpHeader.ORIGIN);
    String site = request.getHeaders().get("Sec-Fetch-Site");
    return (site != null && !List.of("same-origin", "none").contains(site))
        || (origin != null
            && !origin
                .replaceFirst("^https?://", "")
                .equalsIgnoreCase(request.getHeaders().get(HttpHeader.HOST)));
  }

  private static String offeredToken(Request request) {
    String[] parts =
        Objects.requireNonNullElse(request.getHeaders().get(HttpHeader.AUTHORIZATION), "")
            .split(" +", 2);
    if (parts.length < 2) {
      return "";
    }
    try {
      return switch (parts[0].toLowerCase(Locale.ROOT)) {
        case "bearer" -> parts[1];
        case "basic" ->
            new String(Base64.getDecoder().decode(parts[1]), UTF_8).replaceFirst("^[^:]*:", "");
        default -> "";
      };
    } catch (IllegalArgumentException notBase64) {
      return "";
    }
  }

  private static Optional<HttpReply> forbidden(String message) {
    return Optional.of(HttpReply.error(403, "ForbiddenException", message));
  }
}
