package dev.firn.engine.internal.mongodb;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.events.WriterLock;
import dev.firn.engine.internal.settings.SourceContext;
import dev.firn.engine.internal.source.ChangeStream;
import dev.firn.engine.internal.source.Finding;
import dev.firn.engine.internal.source.LogCopy;
import dev.firn.engine.internal.source.Memory;
import dev.firn.engine.internal.source.SharedLog;
import dev.firn.engine.internal.source.Source;
import dev.firn.engine.internal.source.SourceNote;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.SourceSnapshot;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.Subscription;
import dev.firn.engine.internal.source.SupportsCheckpointNote;
import dev.firn.engine.internal.source.SupportsLogCopy;
import dev.firn.engine.internal.source.TableName;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.bson.RawBsonDocument;
import org.jspecify.annotations.Nullable;

/**
 * One database of a MongoDB replica set or sharded cluster. Firn makes nothing in it: the oplog is
 * kept by size, whoever reads it, so where it starts is found by asking for it.
 */
final class MongoSource
    implements Source, SupportsLogCopy, SupportsCheckpointNote, MongoStream.Owner {
  private static final Duration SEARCH_TIME = Duration.ofSeconds(5);
  private static final Duration SEARCH_DEPTH = Duration.ofDays(30);
  private static final int SEARCH_GROWTH = 8;

  private final Server server;
  private final SourceContext pipeline;
  private final Supplier<Memory> memory;
  private final MongoCatalog catalog;
  private @Nullable WriterLock lock;
  private @Nullable Memory remembered;
  private boolean recalled;

  /** Where the log was found to reach back to, or 0 if the pipeline has none yet. */
  private long start;

  private @Nullable String broken;
  private long released;
  private MongoStream.Stand stand = new MongoStream.Stand(0, "", 0);

  MongoSource(Server server, SourceContext pipeline) {
    this.server = server;
    this.pipeline = pipeline;
    this.memory = pipeline.state();
    this.catalog = new MongoCatalog(server, pipeline, this::remembered);
  }

  @Override
  public boolean covers(SourcePosition position, SourcePosition other) {
    return ClusterTime.parse(position.text()) >= ClusterTime.parse(other.text());
  }

  @Override
  public List<Finding> check(List<SourceTable> tables) {
    return new MongoCheck(server, pipeline).run(catalog.timeSeries());
  }

  @Override
  public void lock() {
    lock = WriterLock.take(pipeline.lockFolder(), pipeline.name());
  }

  @Override
  public List<SourceTable> describe(Predicate<TableName> wanted) {
    return catalog.describe(wanted);
  }

  @Override
  public long bytes(SourceTable table) {
    return catalog.bytes(table.name());
  }

  @Override
  public String logName() {
    return "oplog";
  }

  @Override
  public Optional<LogState> log() {
    if (!recalled) {
      recall();
    }
    return start == 0
        ? Optional.empty()
        : Optional.of(
            new LogState(
                new SourcePosition(ClusterTime.print(start)),
                mark(),
                -1,
                Optional.ofNullable(broken)));
  }

  @Override
  public LogCopy copyLog() {
    SourcePosition from = log().orElseThrow().start();
    return new SharedLog(
        from,
        (tables, until) -> {
          // A table that has been idle is at a time which the oplog may have left behind.
          SourcePosition first =
              tables.stream().map(Subscription::from).reduce(until, this::earliest);
          return stream(covers(first, from) ? first : from, tables);
        });
  }

  @Override
  public SourceSnapshot restartLog() {
    SourceSnapshot snapshot = snapshot();
    recalled = true;
    start = ClusterTime.parse(snapshot.position().text());
    released = start;
    broken = null;
    stand = new MongoStream.Stand(0, "", lastEventUpTo(start));
    return snapshot;
  }

  @Override
  public SourceSnapshot snapshot() {
    return new MongoSnapshot(server, catalog, server.now());
  }

  @Override
  public SourcePosition mark() {
    return new SourcePosition(ClusterTime.print(server.now()));
  }

  @Override
  public ChangeStream stream(SourcePosition from, List<Subscription> tables) {
    long time = ClusterTime.parse(from.text());
    Map<String, CollectionSink> sinks = new HashMap<>();
    for (Subscription table : tables) {
      TableName name = table.projection().table().name();
      boolean mayCopy =
          !table.receiver().keepsEvents()
              && !pipeline.ruleFor(name).orElseThrow().shared()
              && catalog.bytes(name) <= pipeline.recopyMaxBytes();
      sinks.put(name.table(), new CollectionSink(server, table, mayCopy));
    }
    MongoStream.Stand first =
        stand.time() == time ? stand : new MongoStream.Stand(time, "", stand.lastEvent());
    boolean images = tables.stream().anyMatch(table -> table.receiver().keepsEvents());
    return new MongoStream(
        new Watch(server, new Watch.Request(time, first.token(), sinks.keySet(), images)),
        sinks,
        first,
        this);
  }

  @Override
  public SourceNote note(SourcePosition position) {
    return new SourceNote(
        new CheckpointNote(
                released,
                stand.time() == ClusterTime.parse(position.text()) ? stand.token() : "",
                stand.lastEvent())
            .toJson());
  }

  @Override
  public void acknowledge(SourcePosition position) {
    release(position.text());
  }

  @Override
  public void stands(MongoStream.Stand where) {
    stand = where;
  }

  @Override
  public void release(String position) {
    released = ClusterTime.parse(position);
  }

  @Override
  public void learned(MongoTable table) {
    catalog.grow(table);
  }

  @Override
  public void close() {
    try (server) {
      if (lock != null) {
        lock.close();
      }
    }
  }

  private Memory remembered() {
    if (remembered == null) {
      remembered = memory.get();
    }
    return remembered;
  }

  private void recall() {
    SourcePosition position = remembered().position().orElse(null);
    if (position != null) {
      // First, as it refuses the state of another kind of source.
      CheckpointNote note = CheckpointNote.fromJson(remembered().note().text());
      long checkpoint = ClusterTime.parse(position.text());
      stand = new MongoStream.Stand(checkpoint, note.token(), note.lastEvent());
      released = note.released() != 0 && reaches(note.released()) ? note.released() : checkpoint;
      if (released == checkpoint && !reaches(checkpoint)) {
        broken = "the oplog no longer reaches back to there";
      } else if (note.lastEvent() != 0 && !hasEventAt(note.lastEvent()).orElse(true)) {
        broken =
            "the oplog lacks a change that the lake has, so the database was restored from a"
                + " backup";
      }
      start = released;
    }
    recalled = true;
  }

  /**
   * The time of the last change that a copy holds, or 0 if none is found soon. A database that is
   * restored to before the copy lacks it.
   */
  private long lastEventUpTo(long time) {
    long deadline = System.nanoTime() + SEARCH_TIME.toNanos();
    long last = 0;
    for (long seconds = 1;
        last == 0 && seconds < SEARCH_DEPTH.toSeconds() && System.nanoTime() - deadline < 0;
        seconds *= SEARCH_GROWTH) {
      Watch.Request request = new Watch.Request(time - (seconds << 32), "", List.of(), false);
      try (Watch watch = new Watch(server, request)) {
        while (watch.complete() < time && System.nanoTime() - deadline < 0) {
          RawBsonDocument event = watch.peek();
          last = event != null && Watch.time(event) <= time ? Watch.time(watch.take()) : last;
        }
      } catch (FirnException e) {
        if (Server.code(e) != Server.HISTORY_LOST) {
          throw e;
        }
        break;
      }
    }
    return last;
  }

  private boolean reaches(long time) {
    return hasEventAt(time).isPresent();
  }

  /** Empty if the oplog starts later. */
  private Optional<Boolean> hasEventAt(long time) {
    try (Watch watch = new Watch(server, new Watch.Request(time, "", List.of(), false))) {
      RawBsonDocument first = watch.peek();
      // A router answers before its shards have.
      while (first == null && server.isSharded() && watch.complete() < time) {
        first = watch.peek();
      }
      return Optional.of(first != null && Watch.time(first) == time);
    } catch (FirnException e) {
      if (Server.code(e) == Server.HISTORY_LOST) {
        return Optional.empty();
      }
      throw e;
    }
  }
}
