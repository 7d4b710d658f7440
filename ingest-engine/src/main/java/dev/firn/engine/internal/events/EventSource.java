package dev.firn.engine.internal.events;

import static dev.firn.engine.internal.events.Positions.generationOf;
import static dev.firn.engine.internal.events.Positions.inLog;
import static java.util.Objects.requireNonNull;

import dev.firn.engine.internal.events.intent.Horizon;
import dev.firn.engine.internal.events.intent.IntentFeed;
import dev.firn.engine.internal.events.log.Cursor;
import dev.firn.engine.internal.events.log.RecordLog;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.source.ChangeStream;
import dev.firn.engine.internal.source.Finding;
import dev.firn.engine.internal.source.LogCopy;
import dev.firn.engine.internal.source.Memory;
import dev.firn.engine.internal.source.NoRows;
import dev.firn.engine.internal.source.Replay;
import dev.firn.engine.internal.source.Source;
import dev.firn.engine.internal.source.SourceSnapshot;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.Subscription;
import dev.firn.engine.internal.source.TableName;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A log of events as a source. It has no tables to copy: it describes those that it has met, and
 * each starts empty.
 */
final class EventSource implements Source, Replay {
  private static final Logger LOG = LoggerFactory.getLogger(EventSource.class);

  private final EventSettings settings;
  private final PipelineSettings pipeline;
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
  private String logStart = "";

  EventSource(
      EventSettings settings, PipelineSettings pipeline, RecordLog log, Supplier<Memory> memory) {
    this.settings = settings;
    this.pipeline = pipeline;
    this.log = log;
    this.memory = memory;
    // Standard input has no end to tell, so each of its records counts as new.
    this.horizon = new Horizon(() -> log.cursor(log.canBeSampled() ? log.end("") : ""));
  }

  @Override
  public boolean covers(String position, String other) {
    int order = Long.compare(generationOf(position), generationOf(other));
    return order > 0
        || (order == 0 && (position.equals(other) || log.covers(inLog(position), inLog(other))));
  }

  @Override
  public String earliest(String left, String right) {
    return generationOf(left) == generationOf(right)
        ? Positions.of(generationOf(left), log.earliest(inLog(left), inLog(right)))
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
  public String note(String position) {
    return new Note(log.kind(), since, log.note(inLog(position)), tables().met()).toJson();
  }

  @Override
  public Optional<Replay> replay() {
    return Optional.of(this);
  }

  @Override
  public void lock() {
    lock = WriterLock.take(pipeline);
  }

  @Override
  public List<SourceTable> describe(Predicate<TableName> wanted) {
    if (tables().isHistoryInDoubt()) {
      tables().restoreHistories(memory.get().fingerprints());
    }
    return tables().describe(wanted);
  }

  @Override
  public boolean follow(List<SourceTable> followed) {
    return false;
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
    LogState state =
        formerKind.isEmpty()
            ? log.state(checkpoint)
            : new LogState(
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
  public LogCopy copyLog() {
    throw new UnsupportedOperationException(
        "Only a comparison with the source's rows copies a log");
  }

  @Override
  public void detach() {
    LOG.info("Firn keeps nothing in {}, so there is nothing to remove.", settings);
  }

  @Override
  public String mark() {
    return position(log.end(requireNonNull(checkpoint)));
  }

  @Override
  public ChangeStream stream(String from, List<Subscription> subscriptions) {

    String searched = position(requireNonNull(checkpoint));
    List<TableName> missed = tables().missed();
    EventStream.Reading reading =
        new EventStream.Reading() {
          @Override
          public Cursor cursor(String position) {
            return log.cursor(inLog(position));
          }

          @Override
          public String position(Cursor cursor) {
            String position = EventSource.this.position(cursor.toString());
            if (!missed.isEmpty() && covers(position, searched)) {
              // The log no longer has what was passed of these, or the stream would have stopped
              // there.
              missed.forEach(tables().met()::remove);
            }
            return position;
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
            EventSource.this.acknowledge(position);
          }

          @Override
          public boolean covers(String position, String other) {
            return EventSource.this.covers(position, other);
          }

          @Override
          public String start() {
            return log().orElseThrow().start();
          }

          @Override
          public String end() {
            return mark();
          }
        };
    return new EventStream(
        reading,
        from,
        subscriptions,
        tables(),
        settings.deadLetters()
            ? Optional.of(new DeadLetters(pipeline, generation))
            : Optional.empty());
  }

  @Override
  public void acknowledge(String position) {
    checkpoint = inLog(position);
  }

  @Override
  public String unread() {
    return tables().missed().isEmpty() ? position(requireNonNull(checkpoint)) : logStart;
  }

  @Override
  public String start(TableName table) {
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
  public boolean repeats(String position) {
    return !covers(position, logStart)
        && generationOf(position) >= since
        && log.rewinds(inLog(position));
  }

  @Override
  public String resume(String position) {
    if (covers(position, logStart)) {
      return position;
    }
    return generationOf(position) < since
        ? logStart
        : position(log.resume(inLog(position), requireNonNull(checkpoint)));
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
      learned.put(DeadLetters.table(pipeline.name()), DeadLetters.SHAPE);
    }
    stored
        .position()
        .ifPresent(
            position -> {
              Note note = Note.fromJson(stored.note());
              generation = generationOf(position);
              checkpoint = inLog(position);
              since = note.since();
              learned.met().addAll(note.met());
              if (note.kind().equals(log.kind())) {
                log.restore(inLog(position), note.log());
                stored.positions().values().stream()
                    .flatMap(List::stream)
                    .filter(reached -> generationOf(reached) == generation)
                    .forEach(reached -> log.notice(inLog(reached)));
              } else {
                formerKind = note.kind();
              }
            });
    tables = learned;
    return learned;
  }

  private String position(String inLog) {
    return Positions.of(generation, inLog);
  }
}
