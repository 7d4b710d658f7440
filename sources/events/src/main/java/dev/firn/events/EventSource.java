package dev.firn.events;

import static dev.firn.events.log.EventPositions.generationOf;
import static dev.firn.events.log.EventPositions.inLog;
import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.events.internal.intent.IntentResolver;
import dev.firn.events.internal.intent.PublishTimeBound;
import dev.firn.events.internal.stream.DecodingReader;
import dev.firn.events.internal.stream.EventLogSource;
import dev.firn.events.internal.stream.EventReader;
import dev.firn.events.internal.stream.EventStream;
import dev.firn.events.internal.stream.InferredTables;
import dev.firn.events.log.EventCheckpointNote;
import dev.firn.events.log.EventPositions;
import dev.firn.events.log.LogCursor;
import dev.firn.events.log.RecordLog;
import dev.firn.events.log.TopicOffsets;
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
import dev.firn.source.config.DeadLetterNaming;
import dev.firn.source.support.PipelineFileLock;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import dev.firn.source.table.UnavailableTable;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * A log of events as a source. It has nothing to copy: it describes the tables of which it has seen
 * events, and each starts empty.
 */
final class EventSource implements EventLogSource, SupportsCheckpointNote {

  private final EventSettings settings;
  private final SourceContext pipeline;
  private final RecordLog log;

  private final PublishTimeBound publishTimes;
  private @Nullable PipelineFileLock lock;
  private @Nullable InferredTables tables;

  /** The last checkpoint's position in the log; null before the first. */
  private @Nullable String checkpoint;

  private long generation;

  /** The first generation whose log was of the present kind, such as Kafka or files. */
  private long kindSinceGeneration = 1;

  private String previousLogKind = "";
  private SourcePosition logStart = SourcePosition.NONE;

  EventSource(EventSettings settings, SourceContext pipeline) {
    this.settings = settings;
    this.pipeline = pipeline;
    this.log = settings.log().open(pipeline.cacheFolder());

    // The end of standard input is unknown, so each of its records counts as just published.
    this.publishTimes =
        new PublishTimeBound(() -> log.cursor(log.canBeSampled() ? log.end("") : ""));
  }

  @Override
  public boolean isAtOrAfter(SourcePosition position, SourcePosition other) {
    int order = Long.compare(generationOf(position), generationOf(other));
    return order > 0
        || (order == 0 && (position.equals(other) || log.covers(inLog(position), inLog(other))));
  }

  @Override
  public SourcePosition earliest(SourcePosition left, SourcePosition right) {
    if (generationOf(left) != generationOf(right)) {
      return EventLogSource.super.earliest(left, right);
    }
    String earliest = log.earliest(inLog(left), inLog(right));
    return new SourcePosition(EventPositions.of(generationOf(left), earliest));
  }

  @Override
  public List<CheckFinding> check(List<SourceTable> described) {
    tables();
    String from = checkpoint == null || !previousLogKind.isEmpty() ? log.restart() : checkpoint;
    return EventSampler.findings(settings, pipeline, log, from);
  }

  @Override
  public SourceNote note(SourcePosition position) {
    JsonNode ofLog = log.note(inLog(position));
    return new SourceNote(
        new EventCheckpointNote(
                log.kind(),
                kindSinceGeneration,
                ofLog,
                tables().seen(),
                tables().unstarted().toJson(),
                tables().topics().toJson(),
                cursor(position) instanceof TopicOffsets ? tables().topics().notedSince() : "")
            .toJson());
  }

  @Override
  public void lock() {
    lock = PipelineFileLock.acquire(pipeline.lockFolder(), pipeline.name());
  }

  /** The same log is another source if its events are read in another way. */
  @Override
  public Optional<String> identity() {
    return Optional.of(
        log.identities().stream()
            .map(identity -> identity + " " + settings.interpretation())
            .collect(Collectors.joining("\n")));
  }

  @Override
  public List<SourceTable> describeTables(Predicate<TableName> wanted) {
    if (tables().needsRefresh()) {
      SourceState stored = pipeline.state().get();
      tables().refresh(stored);
      addTablePositions(stored);
    }
    Map<TableName, SourceTable> described = new LinkedHashMap<>();
    tables().describe(wanted).forEach(table -> described.put(table.name(), table));

    log.unreadableTopics()
        .forEach(
            (topic, reason) -> {
              Set<TableName> waiting = tablesOfTopic(topic);
              if (waiting.isEmpty()) {
                throw reason.stoppingAll();
              }
              waiting.stream()
                  .filter(wanted)
                  .forEach(
                      table -> described.put(table, new UnavailableTable(table, reason.text())));
            });
    return List.copyOf(described.values());
  }

  @Override
  public Set<TableName> tablesOfTopic(String topic) {
    List<String> read =
        checkpoint == null || !previousLogKind.isEmpty()
            ? List.of()
            : TopicOffsets.parse(checkpoint).topics().stream()
                .map(TopicOffsets.Topic::name)
                .toList();
    return tables().tablesOfTopic(topic, read);
  }

  @Override
  public Map<String, RecordLog.Trouble> unreadableTopics() {
    return log.unreadableTopics();
  }

  @Override
  public boolean isTopicBack() {
    return log.isTopicBack();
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
    if (!previousLogKind.isEmpty()) {
      logStart = position(checkpoint);
      String gap = "its source was %s, and is now %s".formatted(previousLogKind, log.kind());
      return Optional.of(new LogState(logStart, logStart, 0, Optional.of(gap)));
    }
    if (!tables().isStreaming()) {
      log.retryTopics();
    }
    RecordLog.State state = log.state(checkpoint);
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

    DeadLetterTable deadLetters =
        settings.deadLetters() ? new DeadLetterTable(pipeline, generation) : null;
    return new EventStream(
        this, from, position(requireNonNull(checkpoint)), subscriptions, tables(), deadLetters);
  }

  @Override
  public LogCursor cursor(SourcePosition position) {
    return log.cursor(inLog(position));
  }

  @Override
  public SourcePosition positionOf(LogCursor cursor) {
    return position(cursor.toString());
  }

  @Override
  public EventReader read(SourcePosition from, @Nullable SourcePosition until) {
    RecordLog.Reader records = log.read(inLog(from), until == null ? null : inLog(until));
    EventReader events = new DecodingReader(records, settings.newFormat());
    return settings.lookup().isEmpty()
        ? events
        : new IntentResolver(events, settings.lookup().get(), pipeline, publishTimes);
  }

  @Override
  public void acknowledge(SourcePosition position) {
    checkpoint = inLog(position);
  }

  @Override
  public SourcePosition undescribedFrom() {
    return tables().dueForRetry().stream()
        .map(this::startOf)
        .reduce(
            tables().newlyWanted().isEmpty() ? position(requireNonNull(checkpoint)) : logStart,
            this::earliest);
  }

  @Override
  public SourcePosition startOf(TableName table) {
    return keptStartOf(table)
        .orElse(tables().seen().contains(table) ? logStart : position(requireNonNull(checkpoint)));
  }

  @Override
  public boolean mayHaveLostStart(SourceTable table) {
    return mayLackFirstEvents(table.name())
        && (table.key().isEmpty() || !hasEveryKey(table.name()));
  }

  @Override
  public boolean hasLostStart(TableName table) {
    return mayLackFirstEvents(table) && !hasEveryKey(table);
  }

  @Override
  public boolean forgetLostTable(TableName table) {
    return tables().forgetIfLost(table);
  }

  @Override
  public Optional<String> whyNotResumable(TableName table, SourcePosition from) {
    return log.lostDeletes(table, inLog(from), requireNonNull(checkpoint));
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
        && generationOf(position) >= kindSinceGeneration
        && log.rewinds(inLog(position));
  }

  @Override
  public SourcePosition resumePosition(SourcePosition position) {
    if (isAtOrAfter(position, logStart)) {
      return position;
    }
    return generationOf(position) < kindSinceGeneration
        ? logStart
        : position(log.resume(inLog(position), requireNonNull(checkpoint)));
  }

  @Override
  public boolean canBeReadTwice() {
    return log.canBeSampled();
  }

  @Override
  public boolean needsRereading(TableName table) {
    return tables().awaitingRebuild().contains(table);
  }

  @Override
  public Loan lend(Set<TableName> names) {
    return new TableLoan(names);
  }

  @Override
  public void recordDeadLetters(Consumer<Consumer<TableSubscription>> commit) {
    if (!tables().deadLetterBacklog().isEmpty()) {
      tables().deadLetterBacklog().record(commit);
    }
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
    SourceState stored = pipeline.state().get();
    InferredTables.Options options =
        new InferredTables.Options(
            settings.fillsNull(),
            settings.rescuesConflicts(),
            settings.debezium().partialSnapshots());
    InferredTables inferred =
        new InferredTables(pipeline, options, stored.fingerprints(), this::isComplete);
    if (settings.deadLetters()) {
      inferred.put(DeadLetterNaming.name(pipeline.name()), DeadLetterTable.SCHEMA);
    }
    if (stored.position().isPresent()) {
      EventCheckpointNote note = EventCheckpointNote.fromJson(stored.note().text());
      generation = generationOf(stored.position().get());
      checkpoint = inLog(stored.position().get());
      kindSinceGeneration = note.since();
      inferred.restoreSeen(note.seenTables(), stored.unloadable());
      inferred.topics().restore(note.topicTables());
      inferred.unstarted().restore(note.unstartedTables(), lock != null);
      if (note.kind().equals(log.kind())) {
        log.restore(checkpoint, note.log());
        if (log.cursor(checkpoint) instanceof TopicOffsets) {
          String since = note.topicTablesSince();
          inferred.topics().setNotedSince(since.isEmpty() ? checkpoint : since);
        }
        addTablePositions(stored);
      } else {
        previousLogKind = note.kind();
      }
    }
    tables = inferred;
    return inferred;
  }

  private void addTablePositions(SourceState stored) {
    stored.positions().values().stream()
        .flatMap(List::stream)
        .filter(reached -> previousLogKind.isEmpty() && generationOf(reached) == generation)
        .forEach(reached -> log.addTablePosition(inLog(reached)));
  }

  private boolean mayLackFirstEvents(TableName table) {
    return tables().seen().contains(table) && keptStartOf(table).isEmpty() && !isComplete();
  }

  /** Where a table whose first event was bad starts, if the log still reaches back to there. */
  private Optional<SourcePosition> keptStartOf(TableName table) {
    return tables().unstarted().startOf(table).filter(start -> isAtOrAfter(start, logStart));
  }

  private SourcePosition position(String inLog) {
    return new SourcePosition(EventPositions.of(generation, inLog));
  }

  /** The second connection starts from what this one knows, and so need not read the lake. */
  private final class TableLoan implements Loan {
    private final String lentAt = requireNonNull(checkpoint);
    private final JsonNode logNote = log.note(lentAt);
    private final long lentGeneration = generation;
    private final long lentKindSince = kindSinceGeneration;
    private final InferredTables lent;

    TableLoan(Set<TableName> names) {
      this.lent = tables().lend(names);
    }

    @Override
    public Source connect() {
      EventSource second = new EventSource(settings, pipeline);
      second.tables = lent;
      second.checkpoint = lentAt;
      second.generation = lentGeneration;
      second.kindSinceGeneration = lentKindSince;
      second.log.restore(lentAt, logNote);
      return second;
    }

    @Override
    public boolean hasUnrecordedDeadLetters() {
      return !lent.deadLetterBacklog().isEmpty();
    }

    @Override
    public boolean end() {
      return tables().takeBack(lent);
    }
  }
}
