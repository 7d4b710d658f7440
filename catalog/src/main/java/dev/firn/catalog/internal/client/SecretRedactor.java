package dev.firn.catalog.internal.client;

import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;

/** Keeps the secret values of some properties out of messages. */
public final class SecretRedactor {
  private static final Pattern SECRET_KEY =
      Pattern.compile(
          "(?i)header\\.(?!x-iceberg-access-delegation$).*"
              + "|(?!.*[.-](enabled|ms|endpoint|uri|provider|type)$)"
              + ".*(password|secret|token|credential$|key$|key-id$|connection-string).*");
  private static final Pattern SECRET_IN_URI =
      Pattern.compile(
          "(?i)[?&;][\\w.]*(?:password|pwd|secret|token|key)\\d?=([^&;]+)|[:/]([^:/@]+)@");

  private final List<Pattern> secretPatterns;

  public SecretRedactor(Map<String, String> properties) {
    Set<String> found = new HashSet<>();
    properties.forEach(
        (key, value) -> {
          if (isSecret(key)) {
            found.add(value);
            // The secret half of "client:secret" or "Bearer token".
            found.add(value.replaceFirst("^[^: ]*[: ]", ""));
          } else if (key.endsWith("uri")) {
            SECRET_IN_URI
                .matcher(value)
                .results()
                .forEach(match -> found.add(match.group(match.group(1) == null ? 2 : 1)));
          }
        });
    secretPatterns =
        found.stream()
            .filter(value -> !value.isBlank())
            .sorted(Comparator.comparingInt(String::length).reversed())
            .map(
                value ->
                    Pattern.compile("(?<!\\p{Alnum})" + Pattern.quote(value) + "(?!\\p{Alnum})"))
            .toList();
  }

  public static boolean isSecret(String key) {
    return SECRET_KEY.matcher(key).matches();
  }

  public static boolean containsSecret(String uri) {
    return SECRET_IN_URI.matcher(uri).find();
  }

  /** A URI without its user and its options. */
  public static String stripSecrets(String uri) {
    return uri.replaceFirst("(//)[^/?;]*@|[^:/?;]*/[^:/?;]*@", "$1").replaceFirst("(?s)[?;].*", "");
  }

  public String redact(String text) {
    String hidden = text;
    for (Pattern value : secretPatterns) {
      hidden = value.matcher(hidden).replaceAll("***");
    }
    return hidden;
  }

  /**
   * A copy of a failure and its causes, with the same stack traces and with no secret in the
   * messages.
   */
  Throwable redact(Throwable failure) {
    Throwable cause = failure.getCause();
    Throwable copy =
        new Exception(redact(failure.toString()), cause == null ? null : redact(cause));
    copy.setStackTrace(failure.getStackTrace());
    return copy;
  }
}
