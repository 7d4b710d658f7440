package dev.firn.cli.internal.command;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.TableNames;
import dev.firn.catalog.table.ThinnedHistory;
import dev.firn.source.support.NameSuggestions;
import java.time.DateTimeException;
import java.time.Instant;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeFormatterBuilder;
import java.time.format.ResolverStyle;
import java.time.temporal.ChronoField;
import java.util.List;
import java.util.Locale;
import org.apache.iceberg.SnapshotRef;
import org.apache.iceberg.Table;

/** Resolves an argument that names a snapshot: by its id, by a tag, or by a time. */
final class SnapshotArgument {
  static final String LABEL = "SNAPSHOT|TIME|TAG";

  private static final DateTimeFormatter TIME =
      new DateTimeFormatterBuilder()
          .parseCaseInsensitive()
          .append(DateTimeFormatter.ISO_LOCAL_DATE)
          .optionalStart()
          .appendLiteral('T')
          .append(DateTimeFormatter.ISO_LOCAL_TIME)
          .optionalStart()
          .parseLenient()
          .appendOffset("+HH", "Z")
          .optionalEnd()
          .optionalEnd()
          .parseDefaulting(ChronoField.HOUR_OF_DAY, 0)
          .parseDefaulting(ChronoField.OFFSET_SECONDS, 0)
          .toFormatter(Locale.ROOT)
          .withResolverStyle(ResolverStyle.STRICT);

  private SnapshotArgument() {}

  static long resolve(Table table, String text) {
    SnapshotRef ref = table.refs().get(text);
    if (ref != null) {
      return ref.snapshotId();
    }
    try {
      // Trino prints a time with a space in it, and UTC behind.
      return text.matches("-?\\d+")
          ? Long.parseLong(text)
          : asOf(
              table, TIME.parse(text.replaceFirst(" UTC$", "Z").replace(' ', 'T'), Instant::from));
    } catch (NumberFormatException | DateTimeException e) {
      throw new FirnException.BadSettings(
          "\"%s\" is no snapshot id, no time such as 2026-01-31T12:00:00Z, and no tag of %s.%s"
              .formatted(
                  text,
                  TableNames.of(table),
                  NameSuggestions.hint(text, List.copyOf(table.refs().keySet()))));
    }
  }

  private static long asOf(Table table, Instant time) {
    long millis = time.toEpochMilli();
    Long id = ThinnedHistory.snapshotIdAsOf(table, millis);
    if (id != null) {
      return id;
    }
    String kept =
        table.history().isEmpty()
            ? "it has none yet"
            : "its history starts at "
                + Instant.ofEpochMilli(table.history().get(0).timestampMillis());
    for (ThinnedHistory.Entry entry : ThinnedHistory.of(table).entries()) {
      if (entry.from() < entry.until() && entry.from() < millis) {
        kept +=
            ", and the last that is kept from before that time is %d, as of %s"
                .formatted(entry.snapshotId(), Instant.ofEpochMilli(entry.from()));
        break;
      }
    }
    throw new FirnException.NeedsDecision(
        "%s has no snapshot as of %s: %s. maintenance.retain says how long snapshots are kept, and maintenance.max-snapshots how many."
            .formatted(TableNames.of(table), time, kept));
  }
}
