package dev.firn.source.config;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLDecoder;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalInt;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * The parts of a database's URL, decoded.
 *
 * @param database empty if the URL names none
 * @param parameters those of the query, and the user and password if there are any
 */
public record DatabaseUrl(
    String host, OptionalInt port, String database, Map<String, String> parameters) {
  private static final String ADDRESS = "(\\[[0-9a-fA-F:.]+]|[\\w.-]+)(?::(\\d{1,5}))?";

  /** Takes a regular expression for the scheme, and a URL to show as an example. */
  public static DatabaseUrl read(ConfigNode node, String scheme, String example) {
    return read(node, scheme, ADDRESS, example).get(0);
  }

  /** Reads a URL that may list hosts with commas between them. Returns a URL for each. */
  public static List<DatabaseUrl> readAll(ConfigNode node, String scheme, String example) {
    return read(node, scheme, ADDRESS + "(?:," + ADDRESS + ")*", example);
  }

  private static List<DatabaseUrl> read(
      ConfigNode node, String scheme, String hosts, String example) {
    String text = node.text().strip();
    Matcher url = pattern(scheme, "[^/?]*", hosts, "[\\w-]+=.*").matcher(text);
    if (!url.matches()) {
      // People paste passwords without encoding them. This is only the second guess, because it
      // would take an @ among the parameters for the end of a password.
      url = pattern(scheme, ".*", hosts, ".*").matcher(text);
    }
    if (!url.matches()) {
      // The value stays out of the message, as it may hold a password.
      throw node.error("must look like " + example);
    }
    Map<String, String> parameters = new LinkedHashMap<>();
    for (String pair : Objects.requireNonNullElse(url.group("query"), "").split("&", -1)) {
      String[] parts = pair.split("=", 2);
      if (parts.length == 2) {
        parameters.put(parts[0], decode(parts[1]));
      } else if (!pair.isEmpty()) {
        throw node.error("has a parameter without a value");
      }
    }
    for (String part : List.of("user", "password")) {
      if (url.group(part) != null) {
        parameters.put(part, decode(url.group(part)));
      }
    }
    String database = decode(Objects.requireNonNullElse(url.group("database"), ""));
    List<DatabaseUrl> urls = new ArrayList<>();
    for (Matcher address = Pattern.compile(ADDRESS).matcher(url.group("hosts")); address.find(); ) {
      OptionalInt port = Stream.ofNullable(address.group(2)).mapToInt(Integer::parseInt).findAny();
      if (port.orElse(1) < 1 || port.orElse(1) > 65_535) {
        throw node.error("has the port " + port.getAsInt() + ", which is not between 1 and 65535");
      }
      urls.add(new DatabaseUrl(address.group(1), port, database, parameters));
    }
    return urls;
  }

  /** Never the password. */
  @Override
  public String toString() {
    return host + "/" + database;
  }

  private static Pattern pattern(String scheme, String password, String hosts, String query) {
    return Pattern.compile(
        scheme
            + "://(?:(?<user>[^:/?]*)(?::(?<password>"
            + password
            + "))?@)?(?<hosts>"
            + hosts
            + ")(?:/(?<database>[^?/]*)(?:\\?(?<query>"
            + query
            + "))?)?");
  }

  /**
   * Decodes percent escapes. Unlike {@link URLDecoder}, it keeps a plus and a lone percent sign.
   */
  public static String decode(String text) {
    return URLDecoder.decode(
        text.replaceAll("%(?![0-9a-fA-F]{2})", "%25").replace("+", "%2B"), UTF_8);
  }
}
