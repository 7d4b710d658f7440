package dev.firn.flink.internal;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.events.DeadLetters;
import dev.firn.engine.internal.events.format.BadEvent;
import dev.firn.engine.internal.events.format.ChangeEvent;
import dev.firn.engine.internal.events.format.DdlEffect;
import dev.firn.engine.internal.events.log.Offsets;
import dev.firn.engine.internal.plan.LakeTable;
import dev.firn.engine.internal.plan.LakeTables;
import dev.firn.engine.internal.settings.DeadLetterTable;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.source.TableName;
import dev.firn.writer.internal.Origin;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Sorts one subtask's events by table, and says what becomes of those that no table takes. */
public final class Router implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Router.class);
  private static final TableName NO_TABLE = new TableName("", "");
  private static final int LETTERS_LOGGED = 10;

  /** The size of the events that all tables together may hold back. */
  private static final long MOST_BYTES = 64 << 20;

  private final Workplace place;
  private final Consumer<byte[]> output;
  private final TableName lettersTable;
  private final @Nullable DeadLetters deadLetters;
  private final Map<TableName, Optional<RoutedTable>> tables = new LinkedHashMap<>();
  private final Set<TableName> unmatched = new HashSet<>();
  private final Offsets seen;
  private Progress reported = Progress.NONE;
  private Origin now = new Origin(0, null, null, null);
  private long bytes;
  private long letters;

  Router(Workplace place, Offsets seen, Consumer<byte[]> output) {
    PipelineSettings settings = place.settings();
    this.place = place;
    this.seen = seen;
    this.output = output;
    this.lettersTable = DeadLetterTable.name(settings.name());
    this.deadLetters =
        settings.source().ownRule(settings.name(), lettersTable).isPresent()
            ? new DeadLetters(settings, place.plan().generation())
            : null;
  }

  /** The origin of a change that tells none. */
  public Origin now() {
    long micros = System.currentTimeMillis() * 1000;
    now = now.commitMicros() == micros ? now : new Origin(micros, null, null, null);
    return now;
  }

  /**
   * Hands an event to its table.
   *
   * @param record where Kafka has the event, if it is from there
   */
  public void accept(ChangeEvent event, Offsets.@Nullable Entry record, int size) {
    if (!event.context().ddl().isEmpty()) {
      acceptDdl(event, record, size);
      return;
    }
    if (deadLetters != null && event.table().equals(lettersTable)) {
      reject(new BadEvent("it names the table of dead letters"), record);
      return;
    }
    RoutedTable table = table(event.table());
    if (table != null) {
      table.accept(new RoutedTable.Arrival(event, record, size));
    } else if (event.kind() != ChangeEvent.Kind.TOMBSTONE && unmatched.add(event.table())) {
      LOG.info("Skipping the events of {}, which no rule under tables matches.", event.table());
    }
    bytes += size;
    if (bytes > MOST_BYTES) {
      flush();
    }
  }

  Workplace place() {
    return place;
  }

  /** The offsets that it has passed, which its input moves on. */
  Offsets seen() {
    return seen;
  }

  /** Sets a bad event aside or stops at it, unless its table would skip it anyway. */
  void reject(BadEvent bad, Offsets.@Nullable Entry record) {
    Optional<TableName> name = bad.table().filter(table -> !table.equals(lettersTable));
    if (name.isPresent()
        && Optional.ofNullable(table(name.get())).map(table -> table.skips(record)).orElse(true)) {
      return;
    }
    if (record == null) {
      throw new FirnException.NeedsDecision(
          "A change to %s is bad: %s.".formatted(name.orElse(lettersTable), bad.reason()));
    }
    if (deadLetters == null) {
      throw new FirnException.NeedsDecision(
          "%s: %s. The lake has the events up to the last checkpoint. Mend the cause; or, to set such events aside and go on, add on-bad-event: dead-letter under source."
              .formatted(record.place(), bad.reason()));
    }
    // Its place is its key, so it needs no offset in order to be there once.
    requireNonNull(table(lettersTable))
        .accept(
            new RoutedTable.Arrival(
                deadLetters.letter(record, bad), null, requireNonNull(record.message()).length()));
    if (letters++ < LETTERS_LOGGED) {
      LOG.warn("{}: {}. It goes to {}.", record.place(), bad.reason(), lettersTable);
    }
  }

  /** Sends all that it has, and then how far it has come. */
  void endCheckpoint() {
    flush();
    routed().forEach(RoutedTable::endCheckpoint);
    Set<TableName> met = new HashSet<>(unmatched);
    routed().stream()
        .filter(RoutedTable::exists)
        .map(RoutedTable::name)
        .filter(name -> !name.equals(lettersTable))
        .forEach(met::add);
    Progress progress =
        new Progress(
            seen.toString(),
            met,
            routed().stream()
                .filter(RoutedTable::isParked)
                .map(RoutedTable::name)
                .collect(Collectors.toSet()));
    if (!progress.equals(reported)) {
      reported = progress;
      output.accept(
          Parcel.encode(
              0,
              Parcel.Kind.PROGRESS,
              NO_TABLE,
              0,
              "",
              progress.toJson().toString().getBytes(UTF_8)));
    }
  }

  @Override
  public void close() {
    routed().forEach(RoutedTable::close);
  }

  /** Hands each table what the statement did to it. */
  private void acceptDdl(ChangeEvent event, Offsets.@Nullable Entry record, int size) {
    for (DdlEffect effect : event.context().ddl()) {
      List<TableName> names = List.of(effect.table());
      if (effect.table().table().isEmpty()) {
        routed().forEach(RoutedTable::release);
        names =
            new LakeTables(place.lake(), place.settings())
                .ofPipeline().stream().map(LakeTable::source).filter(effect::appliesTo).toList();
      }
      for (TableName name : names) {
        RoutedTable table = name.equals(lettersTable) ? null : table(name);
        if (table != null) {
          table.accept(new RoutedTable.Arrival(effect.alone(event, name), record, size));
        }
      }
    }
  }

  private void flush() {
    // Held events may turn out bad, and become dead letters.
    routed().forEach(RoutedTable::release);
    routed().forEach(RoutedTable::flush);
    bytes = 0;
  }

  private List<RoutedTable> routed() {
    return tables.values().stream().flatMap(Optional::stream).toList();
  }

  private @Nullable RoutedTable table(TableName name) {
    Optional<RoutedTable> table = tables.get(name);
    if (table == null) {
      table =
          place
              .settings()
              .ruleFor(name)
              .map(rule -> new RoutedTable(place, name, rule, output, this::reject));
      tables.put(name, table);
    }
    return table.orElse(null);
  }
}
