package dev.firn.flink.internal.route;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.plan.LakeTable;
import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.DdlEffect;
import dev.firn.events.log.TopicOffsets;
import dev.firn.events.schema.DeadLetterTable;
import dev.firn.flink.internal.job.SubtaskContext;
import dev.firn.flink.internal.route.TableRouter.ReceivedEvent;
import dev.firn.flink.internal.state.RouterProgress;
import dev.firn.source.config.DeadLetterNaming;
import dev.firn.source.table.TableName;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Sorts one subtask's events by table, and says what becomes of those that no table takes. */
public final class EventRouter implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(EventRouter.class);
  private static final TableName NO_TABLE = new TableName("", "");
  private static final int MAX_DEAD_LETTERS_LOGGED = 10;

  /** The size of the events that all tables together may hold back. */
  private static final long MAX_BUFFERED_BYTES = 64 << 20;

  private final SubtaskContext context;
  private final Consumer<byte[]> output;
  private final TableName deadLetterTable;
  private final @Nullable DeadLetterTable deadLetters;
  private final Map<TableName, Optional<TableRouter>> tables = new LinkedHashMap<>();
  private final Set<TableName> unmatched = new HashSet<>();
  private final TopicOffsets seenOffsets;
  private RouterProgress reported = RouterProgress.NONE;
  private ChangeOrigin now = new ChangeOrigin(0, null, null, null);
  private long bytes;
  private long deadLetterCount;

  EventRouter(SubtaskContext context, TopicOffsets seenOffsets, Consumer<byte[]> output) {
    PipelineSettings settings = context.settings();
    this.context = context;
    this.seenOffsets = seenOffsets;
    this.output = output;
    this.deadLetterTable = DeadLetterNaming.name(settings.name());
    this.deadLetters =
        settings.source().ruleOfAddedTable(settings.name(), deadLetterTable).isPresent()
            ? new DeadLetterTable(settings, context.plan().generation())
            : null;
  }

  /** The origin for a change that has no time of its own. */
  public ChangeOrigin now() {
    long micros = System.currentTimeMillis() * 1000;
    now = now.commitMicros() == micros ? now : new ChangeOrigin(micros, null, null, null);
    return now;
  }

  /**
   * Hands an event to its table.
   *
   * @param record where Kafka has the event, if it is from there
   */
  public void accept(ChangeEvent event, TopicOffsets.@Nullable Entry record, int size) {
    if (!event.context().ddl().isEmpty()) {
      acceptDdl(event, record, size);
      return;
    }
    if (deadLetters != null && event.table().equals(deadLetterTable)) {
      reject(new BadEventException("it names the table of dead letters"), record);
      return;
    }
    TableRouter table = table(event.table());
    if (table != null) {
      table.accept(new ReceivedEvent(event, record, size));
    } else if (event.kind() != ChangeEvent.Kind.TOMBSTONE && unmatched.add(event.table())) {
      LOG.info("Skipping the events of {}, which no rule under tables matches.", event.table());
    }
    bytes += size;
    if (bytes > MAX_BUFFERED_BYTES) {
      flush();
    }
  }

  public SubtaskContext context() {
    return context;
  }

  /** The offsets that this subtask has read. Its reader advances them. */
  public TopicOffsets seenOffsets() {
    return seenOffsets;
  }

  /** Sets a bad event aside or stops at it, unless its table would skip it anyway. */
  public void reject(BadEventException bad, TopicOffsets.@Nullable Entry record) {
    Optional<TableName> name = bad.table().filter(table -> !table.equals(deadLetterTable));
    if (name.isPresent()) {
      TableRouter table = table(name.get());
      if (table == null) {
        unmatched.add(name.get());
      }
      if (table == null || table.skips(record)) {
        return;
      }
    }
    if (record == null) {
      throw new FirnException.NeedsDecision(
          "A change to %s is bad: %s.".formatted(name.orElse(deadLetterTable), bad.reason()));
    }
    if (deadLetters == null) {
      stopAt(record, bad, name.map(this::table).orElse(null));
      return;
    }

    // A dead letter's key is its topic, partition and offset, so writing it twice is harmless.
    TableRouter target = requireNonNull(table(deadLetterTable));
    int size = requireNonNull(record.message()).length();
    target.accept(new ReceivedEvent(deadLetters.toEvent(record, bad), null, size));
    if (deadLetterCount++ < MAX_DEAD_LETTERS_LOGGED) {
      LOG.warn("{}: {}. It goes to {}.", record.location(), bad.reason(), deadLetterTable);
    }
  }

  /** Sends all buffered rows, and then its progress. */
  void endCheckpoint() {
    flush();
    routed().forEach(TableRouter::endCheckpoint);
    Set<TableName> seenTables = new HashSet<>(unmatched);
    Set<TableName> parked = new HashSet<>();
    for (TableRouter table : routed()) {
      if (table.exists() && !table.name().equals(deadLetterTable)) {
        seenTables.add(table.name());
      }
      if (table.isParked()) {
        parked.add(table.name());
      }
    }
    RouterProgress progress = new RouterProgress(seenOffsets.toString(), seenTables, parked);
    if (!progress.equals(reported)) {
      reported = progress;
      byte[] body = progress.toJson().toString().getBytes(UTF_8);
      output.accept(RoutedBatch.encode(0, RoutedBatch.Kind.PROGRESS, NO_TABLE, 0, "", body));
    }
  }

  @Override
  public void close() {
    routed().forEach(TableRouter::close);
  }

  /**
   * Parks a bad event's table. A job keeps a park only in the table itself, so it has to fail if
   * that is not known, or is not in the lake yet.
   */
  private static void stopAt(
      TopicOffsets.Entry record, BadEventException bad, @Nullable TableRouter table) {
    String setAside =
        "to set such events aside and go on, add on-bad-event: dead-letter under source";
    String cause =
        "at %s %s. Stop the job. Mend the table's rule; or, %s"
            .formatted(record.location(), bad.reason(), setAside);
    if (table == null || !table.parkIfInLake(cause)) {
      throw new FirnException.NeedsDecision(
          "%s: %s. The lake has the events up to the last checkpoint. Mend the cause; or, %s."
              .formatted(record.location(), bad.reason(), setAside));
    }
  }

  /** Hands each table what the statement did to it. */
  private void acceptDdl(ChangeEvent event, TopicOffsets.@Nullable Entry record, int size) {
    for (DdlEffect effect : event.context().ddl()) {
      List<TableName> names = List.of(effect.table());
      if (effect.table().table().isEmpty()) {
        routed().forEach(TableRouter::writeHeldEvents);
        names =
            context.tables().pipelineTables().stream()
                .map(LakeTable::source)
                .filter(effect::appliesTo)
                .toList();
      }
      for (TableName name : names) {
        TableRouter table = name.equals(deadLetterTable) ? null : table(name);
        if (table != null) {
          table.accept(new ReceivedEvent(effect.isolate(event, name), record, size));
        }
      }
    }
  }

  private void flush() {
    // Held events may turn out bad, and become dead letters.
    routed().forEach(TableRouter::writeHeldEvents);
    routed().forEach(TableRouter::flush);
    bytes = 0;
  }

  private List<TableRouter> routed() {
    return tables.values().stream().flatMap(Optional::stream).toList();
  }

  private @Nullable TableRouter table(TableName name) {
    Optional<TableRouter> table = tables.get(name);
    if (table == null) {
      table =
          context
              .settings()
              .ruleFor(name)
              .map(rule -> new TableRouter(context, name, rule, output, this::reject));
      tables.put(name, table);
    }
    return table.orElse(null);
  }
}
