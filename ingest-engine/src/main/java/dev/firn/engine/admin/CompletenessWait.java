package dev.firn.engine.admin;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.failure.Failures;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.engine.checkpoint.Absence;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.Checkpoint.TableEntry;
import dev.firn.engine.checkpoint.CheckpointRows;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.checkpoint.SourceClockReading;
import dev.firn.engine.config.WaitSettings;
import dev.firn.engine.plan.TableState;
import dev.firn.source.support.NameSuggestions;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.iceberg.Table;
import org.jspecify.annotations.Nullable;

/** Waits until the lake is complete through a time. It only reads the checkpoint table. */
public final class CompletenessWait implements AutoCloseable {
  private static final Duration FOLDER_POLL_INTERVAL = Duration.ofMillis(250);
  private static final Duration CATALOG_POLL_INTERVAL = Duration.ofSeconds(1);
  private static final int MAX_LISTED_TABLES = 10;

  private final WaitSettings settings;
  private final Supplier<Lake> lakes;
  private final Set<String> tables;
  private @Nullable Lake lake;
  private Optional<CommittedPosition> lastRead = Optional.empty();
  private Optional<Checkpoint> checkpoint = Optional.empty();

  /** Its history tables, by the names of their tables, whose times they have. */
  private Map<String, TableEntry> histories = Map.of();

  private Optional<SourceClockReading> clock = Optional.empty();

  /**
   * @param tables by their names in the lake; none stands for all
   */
  public CompletenessWait(WaitSettings settings, Supplier<Lake> lakes, Set<String> tables) {
    this.settings = settings;
    this.lakes = lakes;
    this.tables = tables;
  }

  /**
   * Returns the time through which the tables are complete, once that is late enough.
   *
   * @param until a time of the source, or empty for the moment of this call
   * @throws FirnException.OutsideFailure after the timeout, which says what holds the lake back
   */
  public Instant await(Optional<Instant> until, Duration timeout) {
    if (!settings.hasWatermarks()) {
      throw new FirnException.BadSettings(
          "A source of type %s cannot tell whether an earlier change is still on its way, so its complete_through is null, and waiting would never end. To start a job once all that has arrived is in the lake, run it after firn sync, or watch the lag in firn status."
              .formatted(settings.sourceType()));
    }
    long began = System.nanoTime();
    WaitStart start = new WaitStart(Instant.now());
    Duration pause =
        settings.lake().folder().isPresent() ? FOLDER_POLL_INTERVAL : CATALOG_POLL_INTERVAL;
    while (true) {
      Duration waited = Duration.ofNanos(System.nanoTime() - began);
      Optional<String> failure = look();
      if (failure.isEmpty()) {
        start.looked(checkpoint.map(Checkpoint::time), waited, Instant.now());
      }
      // Without a reading of the source's clock, no table has a time either.
      Instant target =
          until.or(() -> clock.map(read -> read.toSourceTime(start.time()))).orElse(start.time());
      Optional<Instant> reached = checkpoint.flatMap(last -> reached(last, target));
      if (reached.isPresent()) {
        return reached.get();
      }
      Duration left = timeout.minus(waited);
      if (left.isNegative() || left.isZero() || Thread.currentThread().isInterrupted()) {
        throw new FirnException.OutsideFailure(
            "The lake is not complete through %s yet. %s"
                .formatted(target, failure.orElseGet(() -> explain(target))));
      }
      LockSupport.parkNanos((left.compareTo(pause) < 0 ? left : pause).toNanos());
    }
  }

  @Override
  public void close() {
    Lake open = lake;
    lake = null;
    if (open != null) {
      open.close();
    }
  }

  /** Reads the last checkpoint. Returns why it could not, if another try may help. */
  private Optional<String> look() {
    try {
      if (lake == null && settings.lake().exists()) {
        lake = lakes.get();
      }
      Table table = lake == null ? null : CheckpointTable.table(lake, settings.name()).orElse(null);
      if (table != null) {
        read(table);
      }
      return Optional.empty();
    } catch (RuntimeException e) {
      close();
      RuntimeException failure = Failures.translateLakeFailure("The lake in " + settings.lake(), e);
      if (failure instanceof FirnException.OutsideFailure) {
        return Optional.of(String.valueOf(failure.getMessage()));
      }
      throw failure;
    }
  }

  private void read(Table table) {
    Optional<CommittedPosition> committed =
        CommittedPosition.read(table.properties(), settings.name());
    if (!committed.equals(lastRead)) {
      Optional<CheckpointRows> rows = CheckpointRows.read(table, settings.name());
      checkpoint = rows.map(CheckpointRows::checkpoint);
      histories = rows.map(CheckpointRows::histories).orElse(Map.of());
      clock =
          Optional.ofNullable(table.properties().get(SourceClockReading.PROPERTY))
              .map(SourceClockReading::fromJson);
      lastRead = committed;
    }
  }

  private Optional<Instant> reached(Checkpoint last, Instant target) {
    // A checkpoint that has any table through a time lists all that the source had by then.
    if (last.tables().stream().allMatch(entry -> isBehind(entry, target))) {
      return Optional.empty();
    }
    List<String> unlisted = unlisted(last);
    for (String name : unlisted) {
      if (last.tables().stream().noneMatch(entry -> mayGetHistory(entry, name))) {
        List<String> known = last.currentTables().stream().flatMap(this::names).toList();
        throw new FirnException.BadSettings(
            last.tables().stream().flatMap(this::names).anyMatch(name::equals)
                ? "The source has dropped %s. Leave it out.".formatted(name)
                : "The pipeline %s has no table %s.%s"
                    .formatted(settings.name(), name, NameSuggestions.hint(name, known)));
      }
    }
    List<TableEntry> wanted = wanted(last);
    return !unlisted.isEmpty() || wanted.stream().anyMatch(entry -> isBehind(entry, target))
        ? Optional.empty()
        : wanted.stream()
            .flatMap(entry -> entry.completeThrough().stream())
            .min(Comparator.naturalOrder());
  }

  private List<TableEntry> wanted(Checkpoint last) {
    List<String> unlisted = unlisted(last);
    return last.currentTables().stream()
        .filter(
            entry ->
                tables.isEmpty()
                    || names(entry).anyMatch(tables::contains)
                    || unlisted.stream().anyMatch(name -> mayGetHistory(entry, name)))
        .toList();
  }

  private List<String> unlisted(Checkpoint last) {
    Set<String> listed = last.currentTables().stream().flatMap(this::names).collect(toSet());
    return tables.stream().filter(name -> !listed.contains(name)).toList();
  }

  /** A table's name, and that of its history. */
  private Stream<String> names(TableEntry entry) {
    return Stream.concat(Stream.of(entry), Stream.ofNullable(histories.get(entry.table())))
        .map(TableEntry::table);
  }

  /**
   * A checkpoint lists a history only after its first comparison with the table. It gets a number
   * if its name is taken.
   */
  private static boolean mayGetHistory(TableEntry entry, String name) {
    return entry.absence().isPresent()
        && name.matches(Pattern.quote(entry.table()) + "_history(_\\d+)?");
  }

  private String explain(Instant target) {
    Checkpoint last = checkpoint.orElse(null);
    if (last == null) {
      return "The pipeline %s has no checkpoint in %s. Start it with: firn run, or firn sync"
          .formatted(settings.name(), settings.lake());
    }
    List<TableEntry> behind =
        wanted(last).stream()
            .filter(entry -> isBehind(entry, target))
            // A table that is out of the stream says more than the many that are in it.
            .sorted(Comparator.comparing(entry -> entry.status() == TableState.Status.LIVE))
            .toList();
    List<String> lines = new ArrayList<>();
    lines.add(
        "The last checkpoint was written at %s."
            .formatted(last.time().truncatedTo(ChronoUnit.SECONDS)));
    behind.stream().limit(MAX_LISTED_TABLES).forEach(entry -> lines.add("  " + describe(entry)));
    if (behind.size() > MAX_LISTED_TABLES) {
      lines.add(String.format(Locale.ROOT, "  and %,d more.", behind.size() - MAX_LISTED_TABLES));
    }
    List<String> unlisted = unlisted(last);
    if (!unlisted.isEmpty()) {
      lines.add("  It does not have " + unlisted.stream().sorted().collect(joining(", ")) + ".");
    } else if (behind.isEmpty()) {
      lines.add("  It has no table.");
    }
    if (clock.filter(read -> read.toSourceTime(Instant.now()).isBefore(target)).isPresent()) {
      lines.add("That time has not come yet on the source's clock.");
    } else if (behind.stream().anyMatch(entry -> entry.status() == TableState.Status.LIVE)) {
      lines.add(
          "A live table is behind if no firn run or firn sync has caught up since, or if the source"
              + " is a standby or a replica that has had no later commit from its primary. firn"
              + " status tells more.");
    }
    return String.join("\n", lines);
  }

  private static String describe(TableEntry entry) {
    String reason = entry.absence().map(Absence::reason).orElse("");
    if (reason.isEmpty()) {
      reason =
          switch (entry.status()) {
            case PARKED -> "firn status says why.";
            case COPIED -> "The log cannot follow it, so it moves only with its next copy.";
            case COPYING -> "It is being copied, or is catching up.";
            default -> "";
          };
    }
    return "%s is %s, and %s. %s"
        .formatted(
            entry.table(),
            entry.status().label(),
            entry.completeThrough().map(time -> "complete through " + time).orElse("has no time"),
            reason)
        .strip();
  }

  private static boolean isBehind(TableEntry entry, Instant target) {
    return entry.completeThrough().filter(time -> !time.isBefore(target)).isEmpty();
  }
}
