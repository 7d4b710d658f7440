package dev.firn.source.support;

import java.util.Collection;
import java.util.Comparator;
import java.util.Locale;
import org.apache.commons.text.similarity.LevenshteinDistance;

/** Suggests the valid name that a mistyped one most likely meant. */
public final class NameSuggestions {
  private NameSuggestions() {}

  /** A question to append to a message, with a space in front; empty if no name is at all alike. */
  public static String hint(String given, Collection<String> valid) {
    return valid.stream()
        .filter(name -> distance(given, name) < Math.max(given.length(), name.length()))
        .min(Comparator.comparingInt(name -> distance(given, name)))
        .map(name -> " Did you mean \"" + name + "\"?")
        .orElse("");
  }

  /** Whether two names differ by no more than letter case and one or two typing errors. */
  public static boolean isNear(String left, String right) {
    return distance(left, right) <= Math.min(2, left.length() / 2);
  }

  private static int distance(String left, String right) {
    return LevenshteinDistance.getDefaultInstance()
        .apply(left.toLowerCase(Locale.ROOT), right.toLowerCase(Locale.ROOT));
  }
}
