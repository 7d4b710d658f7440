package dev.firn.cli.internal.command;

import dev.firn.catalog.FirnException;
import java.time.DateTimeException;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads a moment as people, schedulers and databases print it. It never guesses the zone. */
final class TimeArgument {
  private static final Pattern TIME =
      Pattern.compile(
          """
          (?<year>\\d{4}) (?<dash>-?) (?<month>\\d\\d) \\k<dash> (?<day>\\d\\d)
          (?: (?:T|\\s+) (?<hour>\\d\\d) :? (?<minute>\\d\\d)
            (?: :? (?<second>\\d\\d) (?: [.,] (?<fraction>\\d{1,9}) )? )? )?
          \\s* (?: (?<offset> Z | UTC | GMT | [+-]\\d\\d (?::?\\d\\d)? ) (?: \\[ [\\w/+-]+ \\] )?
            | (?<region> [A-Z]+ / [\\w/+-]+ ) | (?<abbreviation> [A-Z]{2,5} ) )?
          """,
          Pattern.COMMENTS | Pattern.CASE_INSENSITIVE);

  private TimeArgument() {}

  static Instant parse(String option, String text) {
    Matcher parts = TIME.matcher(text.strip());
    try {
      // A sign right after a date could as well be a separator before an hour.
      if (parts.matches() && !text.strip().matches("[\\d-]{8,10}[+-].*")) {
        return toInstant(option, text, parts);
      }
    } catch (DateTimeException e) {
      throw new FirnException.BadSettings(
          "%s has \"%s\", which is no real time: %s.".formatted(option, text, e.getMessage()), e);
    }
    throw new FirnException.BadSettings(
        "%s takes now, or a time with its zone such as 2026-01-31T12:00:00Z or \"2026-01-31 13:00 Europe/Berlin\", not \"%s\"."
            .formatted(option, text));
  }

  private static Instant toInstant(String option, String text, Matcher parts) {
    String fraction = Objects.requireNonNullElse(parts.group("fraction"), "");
    LocalDateTime local =
        LocalDateTime.of(
            number(parts, "year"),
            number(parts, "month"),
            number(parts, "day"),
            number(parts, "hour"),
            number(parts, "minute"),
            number(parts, "second"),
            Integer.parseInt((fraction + "000000000").substring(0, 9)));
    String offset = parts.group("offset");
    if (offset != null) {
      return local.atZone(ZoneId.of(offset.toUpperCase(Locale.ROOT))).toInstant();
    }
    String region = parts.group("region");
    if (region == null) {
      throw new FirnException.BadSettings(
          "%s has \"%s\", which %s. Write %sZ for UTC, or add an offset such as +01:00 or a zone such as Europe/Berlin."
              .formatted(
                  option,
                  text,
                  parts.group("abbreviation") == null
                      ? "is another moment in each time zone"
                      : "names its zone by letters that may stand for several",
                  local));
    }
    List<ZoneOffset> offsets = ZoneId.of(region).getRules().getValidOffsets(local);
    if (offsets.size() != 1) {
      throw new FirnException.BadSettings(
          "%s has \"%s\", which the clocks there %s as they change. Give an offset such as +01:00 in place of the zone."
              .formatted(option, text, offsets.isEmpty() ? "skip" : "show twice"));
    }
    return local.toInstant(offsets.get(0));
  }

  private static int number(Matcher parts, String group) {
    return Integer.parseInt(Objects.requireNonNullElse(parts.group(group), "0"));
  }
}
