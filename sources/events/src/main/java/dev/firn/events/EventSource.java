package dev.firn.events;

import static dev.firn.events.log.EventPositions.generationOf;
import static dev.firn.events.log.EventPositions.inLog;
import static java.util.Objects.requireNonNull;

import dev.firn.events.internal.intent.IntentResolver;
import dev.firn.events.internal.intent.PublishTimeBound;
import dev.firn.events.internal.stream.DecodingReader;
import dev.firn.events.internal.stream.EventReader;
import dev.firn.events.internal.stream.EventStream;
import dev.firn.events.internal.stream.InferredTables;
import dev.firn.events.log.EventCheckpointNote;
import dev.firn.events.log.EventPositions;
import dev.firn.events.log.LogCursor;
import dev.firn.events.log.RecordLog;
import dev.firn.events.schema.DeadLetterTable;
import dev.firn.source.ChangeStream;
import dev.firn.source.CheckFinding;
import dev.firn.source.EmptySnapshot;
import dev.firn.source.Source;
import dev.firn.source.SourceContext;
import dev.firn.source.SourceNote;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.SourceState;
import dev.firn.source.TableSubscription;
import dev.firn.source.ability.SupportsCheckpointNote;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.config.DeadLetterNaming;
import dev.firn.source.support.PipelineFileLock;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A log of events as a source. It has no tables to copy: it describes those that it has met, and
 * each starts empty.
 */
final class EventSource implements Source, SupportsCheckpointNote, SupportsReplay {

  private final EventSettings settings;
  private final SourceContext pipeline;
  private final RecordLog log;
  private final Supplier<SourceState> memory;
  private final PublishTimeBound publishTimes;
  private @Nullable PipelineFileLock lock;
  private @Nullable InferredTables tables;

  /** The last checkpoint's position in the log; null before the first. */
  private @Nullable String checkpoint;

  private long generation;

  /**
   * The first generation of this kind of log, and the kind that the lake has if that is another.
   */
  private long kindSinceGeneration = 1;

  private String previousLogKind = "";
  private SourcePosition logStart = SourcePosition.NONE;

  EventSource(EventSettings settings, SourceContext pipeline) {
    this.settings = settings;
    this.pipeline = pipeline;
    this.log = settings.log().open(pipeline.cacheFolder());
    this.memory = pipeline.state();
    // Standard input has no end to tell, so each of its records counts as new.
    this.publishTimes =
        new PublishTimeBound(() -> log.cursor(log.canBeSampled() ? log.end("") : ""));
  }

  @Override
  public boolean isAtOrAfter(SourcePosition position, SourcePosition other) {
    int order = Long.compare(generationOf(position.text()), generationOf(other.text()));
    return order > 0
        || (order == 0
            && (position.equals(other) || log.covers(inLog(position.text()), inLog(other.text()))));
  }

  @Override
  public SourcePosition earliest(SourcePosition left, SourcePosition right) {
    return generationOf(left.text()) == generationOf(right.text())
        ? new SourcePosition(
            EventPositions.of(
                generationOf(left.text()), log.earliest(inLog(left.text()), inLog(right.text()))))
        : Source.super.earliest(left, right);
  }

  @Override
  public List<CheckFinding> check(List<SourceTable> described) {
    tables();
    return EventSampler.findings(
        settings,
        pipeline,
        log,
        checkpoint == null || !previousLogKind.isEmpty() ? log.restart() : checkpoint);
  }

  @Override
  public SourceNote note(SourcePosition position) {
    return new SourceNote(
        new EventCheckpointNote(
                log.kind(), kindSinceGeneration, log.note(inLog(position.text())), tables().seen())
            .toJson());
  }

  @Override
  public void lock() {
    lock = PipelineFileLock.acquire(pipeline.lockFolder(), pipeline.name());
  }

  @Override
  public List<SourceTable> describeTables(Predicate<TableName> wanted) {
    if (tables().hasUncommittedHistory()) {
      tables().restoreHistories(memory.get().fingerprints());
    }
    return tables().describe(wanted);
  }

  @Override
  public long estimateBytes(SourceTable table) {
    return 0;
  }

  @Override
  public Optional<LogState> logState() {
    if (lock == null && checkpoint == null) {
      tables = null; // A writer beside this one may have begun meanwhile.
    }
    tables();
    if (checkpoint == null) {
      return Optional.empty();
    }
    RecordLog.State state =
        previousLogKind.isEmpty()
            ? log.state(checkpoint)
            : new RecordLog.State(
                checkpoint,
                checkpoint,
                0,
                Optional.of(
                    "its source was %s, and is now %s".formatted(previousLogKind, log.kind())));
    logStart = position(state.start());
    return Optional.of(
        new LogState(logStart, position(state.end()), state.bytes(), state.broken()));
  }

  @Override
  public SourceSnapshot restartLog() {
    generation++;
    kindSinceGeneration = previousLogKind.isEmpty() ? kindSinceGeneration : generation;
    previousLogKind = "";
    checkpoint = log.restart();
    logStart = position(checkpoint);
    return openSnapshot();
  }

  @Override
  public SourceSnapshot openSnapshot() {
    return new EmptySnapshot(logStart, false);
  }

  @Override
  public SourcePosition currentPosition() {
    return position(log.end(requireNonNull(checkpoint)));
  }

  @Override
  public ChangeStream openStream(SourcePosition from, List<TableSubscription> subscriptions) {

    SourcePosition searched = position(requireNonNull(checkpoint));
    List<TableName> missed = tables().newlyWanted();
    EventStream.LogAccess reading =
        new EventStream.LogAccess() {
          @Override
          public LogCursor cursor(String position) {
            return log.cursor(inLog(position));
          }

          @Override
          public String position(LogCursor cursor) {
            SourcePosition position = EventSource.this.position(cursor.toString());
            if (!missed.isEmpty() && covers(position.text(), searched.text())) {
              // The log no longer has what was passed of these, or the stream would have stopped
              // there.
              missed.forEach(tables().seen()::remove);
            }
            return position.text();
          }

          @Override
          public EventReader open(String start, @Nullable String until) {
            EventReader feed =
                new DecodingReader(
                    log.read(inLog(start), until == null ? null : inLog(until)),
                    settings.newFormat());
            return settings
                .lookup()
                .<EventReader>map(
                    lookup -> new IntentResolver(feed, lookup, pipeline, publishTimes))
                .orElse(feed);
          }

          @Override
          public void acknowledge(String position) {
            EventSource.this.acknowledge(new SourcePosition(position));
          }

          @Override
          public boolean covers(String position, String other) {
            return EventSource.this.isAtOrAfter(
                new SourcePosition(position), new SourcePosition(other));
          }

          @Override
          public String start() {
            return logState().orElseThrow().start().text();
          }

          @Override
          public String end() {
            return currentPosition().text();
          }
        };
    return new EventStream(
        reading,
        from.text(),
        subscriptions,
        tables(),
        settings.deadLetters()
            ? Optional.of(new DeadLetterTable(pipeline, generation))
            : Optional.empty());
  }

  @Override
  public void acknowledge(SourcePosition position) {
    checkpoint = inLog(position.text());
  }

  @Override
  public SourcePosition undescribedFrom() {
    return tables().newlyWanted().isEmpty() ? position(requireNonNull(checkpoint)) : logStart;
  }

  @Override
  public SourcePosition startOf(TableName table) {
    if (!tables().seen().contains(table)) {
      return position(requireNonNull(checkpoint));
    }
    return logStart;
  }

  @Override
  public boolean mayHaveLostStart(SourceTable table) {
    return tables().seen().contains(table.name())
        && !isComplete()
        && (table.key().isEmpty() || !hasEveryKey(table.name()));
  }

  @Override
  public boolean awaitSnapshot(TableName table, String reason) {
    return settings.format().equals("debezium-json") && tables().awaitSnapshot(table, reason);
  }

  @Override
  public boolean isComplete() {
    return kindSinceGeneration == 1 && log.isWhole(requireNonNull(checkpoint));
  }

  @Override
  public boolean hasEveryKey(TableName table) {
    return kindSinceGeneration == 1 && log.hasEveryKey(table, requireNonNull(checkpoint));
  }

  @Override
  public boolean repeatsChanges(SourcePosition position) {
    return !isAtOrAfter(position, logStart)
        && generationOf(position.text()) >= kindSinceGeneration
        && log.rewinds(inLog(position.text()));
  }

  @Override
  public SourcePosition resumePosition(SourcePosition position) {
    if (isAtOrAfter(position, logStart)) {
      return position;
    }
    return generationOf(position.text()) < kindSinceGeneration
        ? logStart
        : position(log.resume(inLog(position.text()), requireNonNull(checkpoint)));
  }

  @Override
  public void close() {
    try (log) {
      if (lock != null) {
        lock.close();
      }
    }
  }

  /** Reads the lake when first needed, which for a writer is after it has the lock. */
  private InferredTables tables() {
    if (tables != null) {
      return tables;
    }
    SourceState stored = memory.get();
    InferredTables.Options options =
        new InferredTables.Options(
            settings.fillsNull(),
            settings.rescuesConflicts(),
            settings.debezium().partialSnapshots());
    InferredTables learned =
        new InferredTables(pipeline, options, stored.fingerprints(), this::isComplete);
    if (settings.deadLetters()) {
      learned.put(DeadLetterNaming.name(pipeline.name()), DeadLetterTable.SCHEMA);
    }
    stored
        .position()
        .ifPresent(
            position -> {
              EventCheckpointNote note = EventCheckpointNote.fromJson(stored.note().text());
              generation = generationOf(position.text());
              checkpoint = inLog(position.text());
              kindSinceGeneration = note.since();
              learned.seen().addAll(note.seenTables());
              if (note.kind().equals(log.kind())) {
                log.restore(inLog(position.text()), note.log());
                stored.positions().values().stream()
                    .flatMap(List::stream)
                    .filter(reached -> generationOf(reached.text()) == generation)
                    .forEach(reached -> log.addTablePosition(inLog(reached.text())));
              } else {
                previousLogKind = note.kind();
              }
            });
    tables = learned;
    return learned;
  }

  private SourcePosition position(String inLog) {
    return new SourcePosition(EventPositions.of(generation, inLog));
  }
}
