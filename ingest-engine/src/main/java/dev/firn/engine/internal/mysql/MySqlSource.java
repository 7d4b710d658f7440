package dev.firn.engine.internal.mysql;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.settings.SourceContext;
import dev.firn.engine.internal.source.ChangeStream;
import dev.firn.engine.internal.source.Finding;
import dev.firn.engine.internal.source.LogCopy;
import dev.firn.engine.internal.source.Memory;
import dev.firn.engine.internal.source.NoRows;
import dev.firn.engine.internal.source.SharedLog;
import dev.firn.engine.internal.source.Source;
import dev.firn.engine.internal.source.SourceNote;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.SourceSnapshot;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.Subscription;
import dev.firn.engine.internal.source.SupportsCheckpointNote;
import dev.firn.engine.internal.source.SupportsLogCopy;
import dev.firn.engine.internal.source.SupportsTableCapture;
import dev.firn.engine.internal.source.TableName;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * MySQL 8.0 or MariaDB 10.5 and later, through the binlog. The server keeps nothing for a pipeline:
 * its log is there for a time whoever reads it, and is the pipeline's once the lake has a
 * checkpoint. See {@link MySqlSnapshot} for the copy, {@link SchemaHistory} for DDL and {@link
 * Witness} for restores.
 */
final class MySqlSource
    implements Source, SupportsTableCapture, SupportsLogCopy, SupportsCheckpointNote {
  private final Server server;
  private final String pipeline;
  private final Supplier<Memory> memory;
  private final SchemaHistory history;
  private final Map<String, Long> creations = new HashMap<>();

  /**
   * A position of the pipeline, which has the era and the form of all its others. Null before the
   * first.
   */
  private @Nullable Position anchor;

  /** The tables that a snapshot has to serve, by a lock if need be. */
  private final Set<TableName> needed = ConcurrentHashMap.newKeySet();

  private boolean comparing;
  private Optional<Witness> witness = Optional.empty();

  /** What the server had applied as a replica when its log was last found whole. */
  private @Nullable ReplicaState replica;

  private @Nullable Memory unused;
  private @Nullable PipelineLock lock;
  private @Nullable BinlogStream stream;

  MySqlSource(Server server, SourceContext pipeline) {
    this.server = server;
    this.pipeline = pipeline.name();
    Catalog catalog = new Catalog(server, pipeline);
    this.memory = pipeline.state();
    this.history = new SchemaHistory(server, catalog, this::recall, this::isReadable);
  }

  @Override
  public boolean covers(SourcePosition position, SourcePosition other) {
    return parse(position).covers(parse(other));
  }

  @Override
  public SourcePosition earliest(SourcePosition left, SourcePosition right) {
    return new SourcePosition(parse(left).earliest(parse(right)).toString());
  }

  @Override
  public List<Finding> check(List<SourceTable> tables) {
    return Requirements.ofEverything(server, own(tables), isAnchored() ? hasGtids() : wantsGtids());
  }

  @Override
  public SourceNote note(SourcePosition position) {
    Coordinates place =
        Optional.ofNullable(stream)
            .filter(last -> last.position().equals(position))
            .flatMap(BinlogStream::lastEnd)
            .orElseGet(server::end);
    if (replica == null) {
      replica = server.replicaState();
    }
    witness = Optional.of(new Witness(server.identity(), place, creation(place.file()), replica));
    return new SourceNote(witness.get().toJson());
  }

  @Override
  public void lock() {
    lock = PipelineLock.take(server.settings(), pipeline);
  }

  @Override
  public List<SourceTable> describe(Predicate<TableName> wanted) {
    return List.copyOf(history.describe(wanted));
  }

  /** The log has every table already. */
  @Override
  public boolean setCapturedTables(List<SourceTable> tables) {
    Requirements.filterProblem(server).ifPresent(this::refuse);
    return false;
  }

  @Override
  public long bytes(SourceTable table) {
    return Catalog.statistic(server.session(), table.name(), "DATA_LENGTH");
  }

  @Override
  public Optional<LogState> log() {
    if (lock != null) {
      lock.requireHeld();
    }
    Requirements.ofSettings(server).stream()
        .filter(Finding::isFailure)
        .findFirst()
        .ifPresent(failure -> refuse(failure.text()));
    if (!isAnchored()) {
      return Optional.empty();
    }
    Position known = requireNonNull(anchor);
    List<Coordinates> files = server.files();
    Optional<String> broken = broken(known, files);
    if (broken.isPresent()) {
      // All that it has belongs to another era.
      SourcePosition next =
          new SourcePosition(new Position(known.era() + 1, known.progress()).toString());
      return Optional.of(new LogState(next, next, 0, broken));
    }
    return Optional.of(
        new LogState(
            position(server.start(hasGtids(), files)), position(server.furthest(hasGtids())),
            witness.filter(this::isOwn).map(last -> last.bytesBehind(files)).orElse(0L),
                Optional.empty()));
  }

  @Override
  public String logName() {
    return "binlog";
  }

  @Override
  public LogCopy copyLog() {
    comparing = true;
    SourcePosition start = memory.get().position().orElseThrow();
    return new SharedLog(start, (tables, until) -> stream(start, tables));
  }

  @Override
  public SourceSnapshot restartLog() {
    needAll();
    replica = server.replicaState();
    int era = isAnchored() ? requireNonNull(anchor).era() + 1 : 0;
    Optional<String> given = server.settings().start().filter(start -> era == 0);
    SourceSnapshot first =
        given.isPresent()
            ? startAt(given.get())
            : MySqlSnapshot.take(server, history.last(), needed, era, wantsGtids());
    anchor = parse(first.position());
    witness = Optional.empty();
    creations.clear();
    return first;
  }

  @Override
  public SourceSnapshot snapshot() {
    // A comparison reads every table, and has no second try.
    if (lock == null || comparing) {
      needAll();
    }
    return isAnchored()
        ? MySqlSnapshot.take(
            server,
            history.last(),
            needed,
            requireNonNull(anchor).era(),
            hasGtids() && server.hasGtids())
        : MySqlSnapshot.take(server, history.last(), needed, 0, wantsGtids());
  }

  @Override
  public SourcePosition mark() {
    return position(server.mark(hasGtids()));
  }

  @Override
  public ChangeStream stream(SourcePosition from, List<Subscription> tables) {
    tables.stream()
        .filter(table -> table.readBack().isEmpty())
        .forEach(table -> needed.remove(table.projection().table().name()));
    stream = new BinlogStream(server, history, parse(from), tables);
    return stream;
  }

  @Override
  public void acknowledge(SourcePosition position) {}

  @Override
  public void close() {
    try (server) {
      if (lock != null) {
        lock.close();
      }
    }
  }

  private void needAll() {
    history.last().forEach(table -> needed.add(table.name()));
  }

  private boolean isAnchored() {
    if (anchor == null) {
      Memory lake = memory.get();
      witness = lake.position().map(checkpoint -> Witness.fromJson(lake.note().text()));
      anchor = lake.position().map(this::parse).orElse(null);
      unused = lake;
    }
    return anchor != null;
  }

  /** Reading the lake is slow, so the first description uses what was read for the log's state. */
  private Memory recall() {
    Memory lake = unused != null && history.last().isEmpty() ? unused : memory.get();
    unused = null;
    return lake;
  }

  private Optional<String> broken(Position known, List<Coordinates> files) {
    boolean gtids = hasGtids();
    Witness last = witness.orElse(null);
    if (gtids
        && (!server.hasGtids()
            || (known.progress() instanceof DomainGtids) != server.isMariaDb())) {
      return Optional.of("the server does not use such GTIDs");
    }
    if (server.settings().gtids().filter(wanted -> wanted != gtids).isPresent()) {
      return Optional.of("source.positions now asks for another kind of position");
    }
    if (last != null && !isOwn(last)) {
      return gtids
          ? Optional.empty()
          : Optional.of("this is another server, and without GTIDs a position holds only for one");
    }
    ReplicaState now = server.replicaState();
    if (last != null && last.replica() != null && now.hasUnloggedChangesSince(last.replica())) {
      return Optional.of(
          "the server has applied changes as a replica while log_slave_updates was OFF");
    }
    replica = now;
    return last != null && last.isContradicted(files, this::creation)
        ? Optional.of(
            "the binlog is not the one that Firn has read, so it was reset, or the server was"
                + " restored from a backup")
        : Optional.empty();
  }

  private boolean isReadable(SourcePosition position) {
    return log()
        .filter(
            log ->
                log.broken().isEmpty()
                    && covers(position, log.start())
                    && covers(log.end(), position))
        .isPresent();
  }

  /**
   * Tables start empty there. Their rows in the log can be read only if they have today's columns.
   */
  private SourceSnapshot startAt(String given) {
    Progress start = server.progress(given);
    if (start instanceof Coordinates place && server.isMariaDb() && wantsGtids()) {
      start = server.gtidsAt(place).orElse(start);
    }
    boolean gtids = !(start instanceof Coordinates);
    if ((gtids && !server.hasGtids())
        || server.settings().gtids().filter(wanted -> wanted != gtids).isPresent()) {
      refuse(
          "source.start is not of the kind of position that source.positions and the server's"
              + " gtid_mode allow.");
    }
    Progress earliest = server.start(gtids, server.files());
    Progress end = server.furthest(gtids);
    if (!start.covers(earliest) || !end.covers(start)) {
      refuse(
          "source.start is %s, but the binlog reaches from %s to %s. Give a position in there, or leave it out to copy the tables."
              .formatted(given, earliest, end));
    }
    Progress from = start;
    history
        .ddl(
            history.last().stream().collect(Collectors.toMap(MySqlTable::catalog, table -> from)),
            server.end())
        .alterations()
        .forEach(
            (table, statements) ->
                refuse(
                    "the columns of %s have changed since source.start, last at %s. Start after that, or leave source.start out to copy the tables."
                        .formatted(
                            table, statements.get(statements.size() - 1).transaction().start())));
    return new NoRows(new SourcePosition(new Position(0, start).toString()), true);
  }

  private boolean wantsGtids() {
    boolean wanted = server.settings().gtids().orElse(server.hasGtids());
    if (wanted && !server.hasGtids()) {
      refuse(
          "source.positions is gtid, but gtid_mode is not ON. Turn it on, or set source.positions"
              + " to file.");
    }
    return wanted;
  }

  private boolean hasGtids() {
    return !(requireNonNull(anchor).progress() instanceof Coordinates);
  }

  private boolean isOwn(Witness last) {
    return last.server().equals(server.identity());
  }

  private long creation(String file) {
    return creations.computeIfAbsent(file, name -> Dump.creation(server.settings(), name));
  }

  private Position parse(SourcePosition position) {
    return Position.parse(position.text(), server.isMariaDb());
  }

  private SourcePosition position(Progress progress) {
    return new SourcePosition(new Position(requireNonNull(anchor).era(), progress).toString());
  }

  private void refuse(String problem) {
    throw new FirnException.BadSettings("MySQL at " + server.settings() + ": " + problem);
  }

  private static List<MySqlTable> own(List<SourceTable> tables) {
    return tables.stream().map(MySqlTable.class::cast).toList();
  }
}
