package dev.firn.engine.internal.events;

import static dev.firn.engine.internal.events.Positions.generationOf;
import static dev.firn.engine.internal.events.Positions.inLog;
import static java.util.Objects.requireNonNull;

import dev.firn.engine.internal.events.intent.Horizon;
import dev.firn.engine.internal.events.intent.IntentFeed;
import dev.firn.engine.internal.events.log.Cursor;
import dev.firn.engine.internal.events.log.RecordLog;
import dev.firn.engine.internal.settings.DeadLetterTable;
import dev.firn.engine.internal.settings.SourceContext;
import dev.firn.engine.internal.source.ChangeStream;
import dev.firn.engine.internal.source.Finding;
import dev.firn.engine.internal.source.Memory;
import dev.firn.engine.internal.source.NoRows;
import dev.firn.engine.internal.source.Replay;
import dev.firn.engine.internal.source.Source;
import dev.firn.engine.internal.source.SourceNote;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.SourceSnapshot;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.Subscription;
import dev.firn.engine.internal.source.SupportsCheckpointNote;
import dev.firn.engine.internal.source.TableName;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A log of events as a source. It has no tables to copy: it describes those that it has met, and
 * each starts empty.
 */
final class EventSource implements Source, SupportsCheckpointNote, Replay {

  private final EventSettings settings;
  private final SourceContext pipeline;
  private final RecordLog log;
  private final Supplier<Memory> memory;
  private final Horizon horizon;
  private @Nullable WriterLock lock;
  private @Nullable LearnedTables tables;

  /** The last checkpoint's position in the log; null before the first. */
  private @Nullable String checkpoint;

  private long generation;

  /**
   * The first generation of this kind of log, and the kind that the lake has if that is another.
   */
  private long since = 1;

  private String formerKind = "";
  private SourcePosition logStart = SourcePosition.NONE;

  EventSource(EventSettings settings, SourceContext pipeline, RecordLog log) {
    this.settings = settings;
    this.pipeline = pipeline;
    this.log = log;
    this.memory = pipeline.state();
    // Standard input has no end to tell, so each of its records counts as new.
    this.horizon = new Horizon(() -> log.cursor(log.canBeSampled() ? log.end("") : ""));
  }

  @Override
  public boolean covers(SourcePosition position, SourcePosition other) {
    int order = Long.compare(generationOf(position.text()), generationOf(other.text()));
    return order > 0
        || (order == 0
            && (position.equals(other) || log.covers(inLog(position.text()), inLog(other.text()))));
  }

  @Override
  public SourcePosition earliest(SourcePosition left, SourcePosition right) {
    return generationOf(left.text()) == generationOf(right.text())
        ? new SourcePosition(
            Positions.of(
                generationOf(left.text()), log.earliest(inLog(left.text()), inLog(right.text()))))
        : Source.super.earliest(left, right);
  }

  @Override
  public List<Finding> check(List<SourceTable> described) {
    tables();
    return Sample.findings(
        settings,
        pipeline,
        log,
        checkpoint == null || !formerKind.isEmpty() ? log.restart() : checkpoint);
  }

  @Override
  public SourceNote note(SourcePosition position) {
    return new SourceNote(
        new Note(log.kind(), since, log.note(inLog(position.text())), tables().met()).toJson());
  }

  @Override
  public void lock() {
    lock = WriterLock.take(pipeline.lockFolder(), pipeline.name());
  }

  @Override
  public List<SourceTable> describe(Predicate<TableName> wanted) {
    if (tables().isHistoryInDoubt()) {
      tables().restoreHistories(memory.get().fingerprints());
    }
    return tables().describe(wanted);
  }

  @Override
  public long bytes(SourceTable table) {
    return 0;
  }

  @Override
  public Optional<LogState> log() {
    if (lock == null && checkpoint == null) {
      tables = null; // A writer beside this one may have begun meanwhile.
    }
    tables();
    if (checkpoint == null) {
      return Optional.empty();
    }
    RecordLog.State state =
        formerKind.isEmpty()
            ? log.state(checkpoint)
            : new RecordLog.State(
                checkpoint,
                checkpoint,
                0,
                Optional.of("its source was %s, and is now %s".formatted(formerKind, log.kind())));
    logStart = position(state.start());
    return Optional.of(
        new LogState(logStart, position(state.end()), state.bytes(), state.broken()));
  }

  @Override
  public SourceSnapshot restartLog() {
    generation++;
    since = formerKind.isEmpty() ? since : generation;
    formerKind = "";
    checkpoint = log.restart();
    logStart = position(checkpoint);
    return snapshot();
  }

  @Override
  public SourceSnapshot snapshot() {
    return new NoRows(logStart, false);
  }

  @Override
  public SourcePosition mark() {
    return position(log.end(requireNonNull(checkpoint)));
  }

  @Override
  public ChangeStream stream(SourcePosition from, List<Subscription> subscriptions) {

    SourcePosition searched = position(requireNonNull(checkpoint));
    List<TableName> missed = tables().missed();
    EventStream.Reading reading =
        new EventStream.Reading() {
          @Override
          public Cursor cursor(String position) {
            return log.cursor(inLog(position));
          }

          @Override
          public String position(Cursor cursor) {
            SourcePosition position = EventSource.this.position(cursor.toString());
            if (!missed.isEmpty() && covers(position.text(), searched.text())) {
              // The log no longer has what was passed of these, or the stream would have stopped
              // there.
              missed.forEach(tables().met()::remove);
            }
            return position.text();
          }

          @Override
          public Feed open(String start, @Nullable String until) {
            Feed feed =
                new Decoding(
                    log.read(inLog(start), until == null ? null : inLog(until)),
                    settings.newFormat());
            return settings
                .lookup()
                .<Feed>map(lookup -> new IntentFeed(feed, lookup, pipeline, horizon))
                .orElse(feed);
          }

          @Override
          public void acknowledge(String position) {
            EventSource.this.acknowledge(new SourcePosition(position));
          }

          @Override
          public boolean covers(String position, String other) {
            return EventSource.this.covers(new SourcePosition(position), new SourcePosition(other));
          }

          @Override
          public String start() {
            return log().orElseThrow().start().text();
          }

          @Override
          public String end() {
            return mark().text();
          }
        };
    return new EventStream(
        reading,
        from.text(),
        subscriptions,
        tables(),
        settings.deadLetters()
            ? Optional.of(new DeadLetters(pipeline, generation))
            : Optional.empty());
  }

  @Override
  public void acknowledge(SourcePosition position) {
    checkpoint = inLog(position.text());
  }

  @Override
  public SourcePosition unread() {
    return tables().missed().isEmpty() ? position(requireNonNull(checkpoint)) : logStart;
  }

  @Override
  public SourcePosition start(TableName table) {
    if (!tables().met().contains(table)) {
      return position(requireNonNull(checkpoint));
    }
    return logStart;
  }

  @Override
  public boolean mayHaveLostStart(SourceTable table) {
    return tables().met().contains(table.name())
        && !isWhole()
        && (table.key().isEmpty() || !hasEveryKey(table.name()));
  }

  @Override
  public boolean awaitSnapshot(TableName table, String reason) {
    return settings.format().equals("debezium-json") && tables().awaitSnapshot(table, reason);
  }

  @Override
  public boolean isWhole() {
    return since == 1 && log.isWhole(requireNonNull(checkpoint));
  }

  @Override
  public boolean hasEveryKey(TableName table) {
    return since == 1 && log.hasEveryKey(table, requireNonNull(checkpoint));
  }

  @Override
  public boolean repeats(SourcePosition position) {
    return !covers(position, logStart)
        && generationOf(position.text()) >= since
        && log.rewinds(inLog(position.text()));
  }

  @Override
  public SourcePosition resume(SourcePosition position) {
    if (covers(position, logStart)) {
      return position;
    }
    return generationOf(position.text()) < since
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
  private LearnedTables tables() {
    if (tables != null) {
      return tables;
    }
    Memory stored = memory.get();
    LearnedTables learned = new LearnedTables(pipeline, stored.fingerprints(), this::isWhole);
    if (settings.deadLetters()) {
      learned.put(DeadLetterTable.name(pipeline.name()), DeadLetters.SHAPE);
    }
    stored
        .position()
        .ifPresent(
            position -> {
              Note note = Note.fromJson(stored.note().text());
              generation = generationOf(position.text());
              checkpoint = inLog(position.text());
              since = note.since();
              learned.met().addAll(note.met());
              if (note.kind().equals(log.kind())) {
                log.restore(inLog(position.text()), note.log());
                stored.positions().values().stream()
                    .flatMap(List::stream)
                    .filter(reached -> generationOf(reached.text()) == generation)
                    .forEach(reached -> log.notice(inLog(reached.text())));
              } else {
                formerKind = note.kind();
              }
            });
    tables = learned;
    return learned;
  }

  private SourcePosition position(String inLog) {
    return new SourcePosition(Positions.of(generation, inLog));
  }
}
