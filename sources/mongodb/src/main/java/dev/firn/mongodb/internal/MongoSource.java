package dev.firn.mongodb.internal;

import dev.firn.catalog.FirnException;
import dev.firn.source.CheckFinding;
import dev.firn.source.Source;
import dev.firn.source.SourceContext;
import dev.firn.source.SourceNote;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.SourceState;
import dev.firn.source.TableSubscription;
import dev.firn.source.ability.LogCopy;
import dev.firn.source.ability.SharedLogCopy;
import dev.firn.source.ability.SupportsCheckpointNote;
import dev.firn.source.ability.SupportsLogCopy;
import dev.firn.source.ability.SupportsWatermark;
import dev.firn.source.support.PipelineFileLock;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.bson.BsonDocument;
import org.bson.RawBsonDocument;
import org.jspecify.annotations.Nullable;

/**
 * One database of a MongoDB replica set or sharded cluster. Firn makes nothing in it: the oplog is
 * kept by size, whoever reads it, so where it starts is found by asking for it.
 */
final class MongoSource
    implements Source,
        SupportsLogCopy,
        SupportsCheckpointNote,
        SupportsWatermark,
        MongoStream.Listener {
  private static final Duration SEARCH_TIMEOUT = Duration.ofSeconds(5);
  private static final Duration MAX_SEARCH_DEPTH = Duration.ofDays(30);
  private static final int SEARCH_GROWTH = 8;

  /** While a lake table cannot be loaded, the lake is read again this often. */
  private static final Duration RELOAD_INTERVAL = Duration.ofSeconds(30);

  private final MongoSession session;
  private final SourceContext pipeline;
  private final Supplier<SourceState> storedState;
  private final FirstScans firstScans;
  private final MongoCatalog catalog;
  private @Nullable PipelineFileLock lock;
  private @Nullable SourceState cachedState;
  private long stateReadAt;
  private boolean restored;

  /** Where the log was found to reach back to, or 0 if the pipeline has none yet. */
  private long start;

  private @Nullable String broken;
  private long released;
  private MongoStream.ResumePoint resumePoint = new MongoStream.ResumePoint(0, "", 0);

  MongoSource(MongoSession session, SourceContext pipeline) {
    this.session = session;
    this.pipeline = pipeline;
    this.storedState = pipeline.state();
    this.firstScans = new FirstScans(session, () -> lock != null, () -> start == 0);
    this.catalog = new MongoCatalog(session, pipeline, this::remembered, firstScans);
  }

  @Override
  public boolean isAtOrAfter(SourcePosition position, SourcePosition other) {
    return ClusterTime.parse(position.text()) >= ClusterTime.parse(other.text());
  }

  @Override
  public List<CheckFinding> check(List<SourceTable> tables) {
    return new MongoCheck(session, pipeline).run(catalog.timeSeries());
  }

  @Override
  public void lock() {
    lock = PipelineFileLock.acquire(pipeline.lockFolder(), pipeline.name());
  }

  /** A replica set shows its id only to an administrator, so each of its members stands for it. */
  @Override
  public Optional<String> identity() {
    String names =
        (session.isSharded() ? clusterIds() : members())
            .map(name -> name + " " + session.settings().database())
            .collect(Collectors.joining("\n"));
    return Optional.of(names).filter(text -> !text.isEmpty());
  }

  @Override
  public List<SourceTable> describeTables(Predicate<TableName> wanted) {
    if (catalog.takeMetUnloadable()
        && System.nanoTime() - stateReadAt > RELOAD_INTERVAL.toNanos()) {
      cachedState = null;
    }
    return catalog.describe(wanted);
  }

  @Override
  public long estimateBytes(SourceTable table) {
    return catalog.bytes(table.name());
  }

  @Override
  public String logName() {
    return "oplog";
  }

  @Override
  public Optional<LogState> logState() {
    if (!restored) {
      restore();
    }
    return start == 0
        ? Optional.empty()
        : Optional.of(
            new LogState(
                new SourcePosition(ClusterTime.print(start)),
                currentPosition(),
                -1,
                Optional.ofNullable(broken)));
  }

  @Override
  public LogCopy copyLog() {
    SourcePosition from = logState().orElseThrow().start();
    return new SharedLogCopy(
        from,
        (tables, until) -> {
          // A table that has been idle is at a time which the oplog may have left behind.
          SourcePosition first =
              tables.stream().map(TableSubscription::from).reduce(until, this::earliest);
          return openStream(isAtOrAfter(first, from) ? first : from, tables).failingAtNewFields();
        });
  }

  @Override
  public SourceSnapshot restartLog() {
    SourceSnapshot snapshot = openSnapshot();
    restored = true;
    start = ClusterTime.parse(snapshot.position().text());
    released = start;
    broken = null;
    resumePoint = new MongoStream.ResumePoint(0, "", lastEventUpTo(start));
    return snapshot;
  }

  @Override
  public SourceSnapshot openSnapshot() {
    return new MongoSnapshot(session, catalog, session.now());
  }

  @Override
  public SourcePosition currentPosition() {
    return new SourcePosition(ClusterTime.print(session.now()));
  }

  @Override
  public Instant clock() {
    return Instant.ofEpochMilli(session.command("hello").getDateTime("localTime").getValue());
  }

  /**
   * A router, or a primary that no majority has confirmed, may not have heard of the latest writes.
   * But no server gives a write a cluster time whose second is behind its own clock, so all earlier
   * seconds are whole.
   */
  @Override
  public Optional<Watermark> watermark(Duration wait) {
    Instant now = clock();
    if (!session.isSharded() && session.confirmPrimary(wait.isZero())) {
      return Optional.of(new Watermark(now, currentPosition()));
    }
    SourcePosition end = currentPosition();
    Instant whole = Instant.ofEpochSecond(ClusterTime.parse(end.text()) >>> 32).minusMillis(1);
    return Optional.of(new Watermark(whole.isBefore(now) ? whole : now, end));
  }

  @Override
  public MongoStream openStream(SourcePosition from, List<TableSubscription> tables) {
    long time = ClusterTime.parse(from.text());
    Map<String, CollectionSink> sinks = new HashMap<>();
    for (TableSubscription table : tables) {
      TableName name = table.projection().table().name();
      boolean mayCopy =
          !table.receiver().keepsEvents()
              && !pipeline.ruleFor(name).orElseThrow().shared()
              && catalog.bytes(name) <= pipeline.recopyMaxBytes();
      sinks.put(name.table(), new CollectionSink(session, table, mayCopy));
    }
    MongoStream.ResumePoint first =
        resumePoint.time() == time
            ? resumePoint
            : new MongoStream.ResumePoint(time, "", resumePoint.lastEvent());
    boolean images = tables.stream().anyMatch(table -> table.receiver().keepsEvents());
    ChangeStreamCursor cursor =
        new ChangeStreamCursor(
            session,
            new ChangeStreamCursor.Request(time, first.token(), sinks.keySet(), images, 0),
            lastEvent -> requireEvent(Math.max(lastEvent, first.lastEvent())));
    try {
      requireEvent(first.lastEvent());
    } catch (RuntimeException e) {
      cursor.close();
      throw e;
    }
    return new MongoStream(cursor, sinks, first, this);
  }

  @Override
  public SourceNote note(SourcePosition position) {
    return new SourceNote(
        new MongoCheckpointNote(
                released,
                resumePoint.time() == ClusterTime.parse(position.text()) ? resumePoint.token() : "",
                resumePoint.lastEvent())
            .toJson());
  }

  @Override
  public void acknowledge(SourcePosition position) {
    release(position.text());
  }

  @Override
  public void reached(MongoStream.ResumePoint where) {
    resumePoint = where;
  }

  @Override
  public void release(String position) {
    released = ClusterTime.parse(position);
  }

  @Override
  public void schemaInferred(MongoTable table) {
    catalog.update(table);
  }

  @Override
  public void close() {
    try (session;
        firstScans) {
      if (lock != null) {
        lock.close();
      }
    }
  }

  private Stream<String> members() {
    BsonDocument hello = session.command("hello");
    String set = hello.getString("setName").getValue();
    return hello.getArray("hosts").stream().map(host -> set + "/" + host.asString().getValue());
  }

  private Stream<String> clusterIds() {
    try {
      return session
          .list(session.config().getCollection("version", BsonDocument.class).find())
          .stream()
          .map(version -> String.valueOf(version.get("clusterId")));
    } catch (FirnException.BadSettings mayReadOnlyShardKeys) {
      return Stream.of();
    }
  }

  private SourceState remembered() {
    if (cachedState == null) {
      cachedState = storedState.get();
      stateReadAt = System.nanoTime();
    }
    return cachedState;
  }

  private void restore() {
    SourcePosition position = remembered().position().orElse(null);
    if (position != null) {
      // First, as it refuses the state of another kind of source.
      MongoCheckpointNote note = MongoCheckpointNote.fromJson(remembered().note().text());
      long checkpoint = ClusterTime.parse(position.text());
      resumePoint = new MongoStream.ResumePoint(checkpoint, note.token(), note.lastEvent());
      released =
          note.released() != 0 && oplogReaches(note.released()) ? note.released() : checkpoint;
      if (released == checkpoint && !oplogReaches(checkpoint)) {
        broken = "the oplog no longer reaches back to there";
      } else if (lacksEventAt(note.lastEvent())) {
        broken =
            "the oplog lacks a change that the lake has, so the database was restored from a"
                + " backup, or a member that was behind was forced to become the primary";
      }
      start = released;
    }
    restored = true;
  }

  /**
   * The time of the last change that a copy holds, or 0 if none is found soon. A database that is
   * restored to before the copy lacks it.
   */
  private long lastEventUpTo(long time) {
    long deadline = System.nanoTime() + SEARCH_TIMEOUT.toNanos();
    long last = 0;
    for (long seconds = 1;
        last == 0 && seconds < MAX_SEARCH_DEPTH.toSeconds() && System.nanoTime() - deadline < 0;
        seconds *= SEARCH_GROWTH) {
      try (ChangeStreamCursor cursor =
          ChangeStreamCursor.ofTimes(session, time - (seconds << 32), 0)) {
        while (cursor.completeUpTo() < time && System.nanoTime() - deadline < 0) {
          RawBsonDocument event = cursor.peek();
          last =
              event != null && ChangeStreamCursor.time(event) <= time
                  ? ChangeStreamCursor.time(cursor.take())
                  : last;
        }
      } catch (FirnException e) {
        if (MongoSession.errorCode(e) != MongoSession.HISTORY_LOST) {
          throw e;
        }
        break;
      }
    }
    return last;
  }

  private boolean oplogReaches(long time) {
    return askOplog(time, cursor -> session.isSharded() && cursor.completeUpTo() < time)
        .isPresent();
  }

  /** The next session judges by the lake's own last change whether that is a gap. */
  private void requireEvent(long time) {
    if (lacksEventAt(time)) {
      throw new FirnException.OutsideFailure(
          "The primary of %s has changed, and lacks a change that Firn has read. Nothing more was written; try again."
              .formatted(session.settings()));
    }
  }

  /** A new primary shows its last changes only once a majority has them, so this waits for that. */
  private boolean lacksEventAt(long time) {
    return time != 0
        && !askOplog(
                time,
                cursor ->
                    cursor.completeUpTo() <= time && (session.isSharded() || session.now() > time))
            .orElse(true);
  }

  /**
   * Whether the oplog has an event at a time; empty if it starts later.
   *
   * @param mayYetCome whether to ask again after an empty answer, as a router gives one before its
   *     shards have answered
   */
  private Optional<Boolean> askOplog(long time, Predicate<ChangeStreamCursor> mayYetCome) {
    try (ChangeStreamCursor cursor = ChangeStreamCursor.ofTimes(session, time, 1)) {
      RawBsonDocument first = cursor.peek();
      while (first == null && mayYetCome.test(cursor)) {
        first = cursor.peek();
      }
      return Optional.of(first != null && ChangeStreamCursor.time(first) == time);
    } catch (FirnException e) {
      if (MongoSession.errorCode(e) == MongoSession.HISTORY_LOST) {
        return Optional.empty();
      }
      throw e;
    }
  }
}
