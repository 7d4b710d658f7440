package dev.firn.mysql;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.mysql.internal.catalog.MySqlCatalog;
import dev.firn.mysql.internal.catalog.MySqlSchemaHistory;
import dev.firn.mysql.internal.catalog.MySqlTable;
import dev.firn.mysql.internal.connection.MySqlPipelineLock;
import dev.firn.mysql.internal.copy.MySqlSnapshot;
import dev.firn.mysql.internal.log.MySqlChangeStream;
import dev.firn.mysql.internal.log.reader.BinlogFetcher;
import dev.firn.mysql.internal.position.BinlogOffset;
import dev.firn.mysql.internal.position.FileOffset;
import dev.firn.mysql.internal.position.MariaDbGtidSet;
import dev.firn.mysql.internal.position.MySqlPosition;
import dev.firn.mysql.internal.server.BinlogFileStamp;
import dev.firn.mysql.internal.server.MySqlServer;
import dev.firn.mysql.internal.server.ReplicaState;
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
import dev.firn.source.ability.LogCopy;
import dev.firn.source.ability.SharedLogCopy;
import dev.firn.source.ability.SupportsCheckpointNote;
import dev.firn.source.ability.SupportsLogCopy;
import dev.firn.source.ability.SupportsTableCapture;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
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
 * checkpoint. See {@link MySqlSnapshot} for the copy, {@link MySqlSchemaHistory} for DDL and {@link
 * BinlogFileStamp} for restores.
 */
public final class MySqlSource
    implements Source, SupportsTableCapture, SupportsLogCopy, SupportsCheckpointNote {
  private final MySqlServer server;
  private final String pipeline;
  private final Supplier<SourceState> memory;
  private final MySqlSchemaHistory history;
  private final Map<String, Long> creations = new HashMap<>();

  /**
   * A position of the pipeline, which has the era and the form of all its others. Null before the
   * first.
   */
  private @Nullable MySqlPosition anchor;

  /** The tables that a snapshot has to serve, by a lock if need be. */
  private final Set<TableName> needed = ConcurrentHashMap.newKeySet();

  private boolean comparing;
  private Optional<BinlogFileStamp> witness = Optional.empty();

  /** What the server had applied as a replica when its log was last found whole. */
  private @Nullable ReplicaState replica;

  private @Nullable SourceState unused;
  private @Nullable MySqlPipelineLock lock;
  private @Nullable MySqlChangeStream openStream;

  public MySqlSource(MySqlServer server, SourceContext pipeline) {
    this.server = server;
    this.pipeline = pipeline.name();
    MySqlCatalog catalog = new MySqlCatalog(server, pipeline);
    this.memory = pipeline.state();
    this.history = new MySqlSchemaHistory(server, catalog, this::readStoredState, this::isReadable);
  }

  @Override
  public boolean isAtOrAfter(SourcePosition position, SourcePosition other) {
    return parse(position).isAtOrAfter(parse(other));
  }

  @Override
  public SourcePosition earliest(SourcePosition left, SourcePosition right) {
    return new SourcePosition(parse(left).earliest(parse(right)).toString());
  }

  @Override
  public List<CheckFinding> check(List<SourceTable> tables) {
    return MySqlRequirements.checkAll(
        server, asMySqlTables(tables), hasKnownPosition() ? usesGtids() : wantsGtids());
  }

  @Override
  public SourceNote note(SourcePosition position) {
    FileOffset place =
        Optional.ofNullable(openStream)
            .filter(last -> last.position().equals(position))
            .flatMap(MySqlChangeStream::lastEnd)
            .orElseGet(server::binlogEnd);
    if (replica == null) {
      replica = server.replicaState();
    }
    witness =
        Optional.of(
            new BinlogFileStamp(server.identity(), place, fileCreationTime(place.file()), replica));
    return new SourceNote(witness.get().toJson());
  }

  @Override
  public void lock() {
    lock = MySqlPipelineLock.take(server.settings(), pipeline);
  }

  @Override
  public List<SourceTable> describeTables(Predicate<TableName> wanted) {
    return List.copyOf(history.describe(wanted));
  }

  /** The log has every table already. */
  @Override
  public boolean setCapturedTables(List<SourceTable> tables) {
    MySqlRequirements.filterProblem(server).ifPresent(this::refuse);
    return false;
  }

  @Override
  public long estimateBytes(SourceTable table) {
    return MySqlCatalog.statistic(server.session(), table.name(), "DATA_LENGTH");
  }

  @Override
  public Optional<LogState> logState() {
    if (lock != null) {
      lock.requireHeld();
    }
    MySqlRequirements.checkSettings(server).stream()
        .filter(CheckFinding::isFailure)
        .findFirst()
        .ifPresent(failure -> refuse(failure.text()));
    if (!hasKnownPosition()) {
      return Optional.empty();
    }
    MySqlPosition known = requireNonNull(anchor);
    List<FileOffset> files = server.binlogFiles();
    Optional<String> broken = findGap(known, files);
    if (broken.isPresent()) {
      // All that it has belongs to another era.
      SourcePosition next =
          new SourcePosition(new MySqlPosition(known.epoch() + 1, known.offset()).toString());
      return Optional.of(new LogState(next, next, 0, broken));
    }
    return Optional.of(
        new LogState(
            position(server.earliestOffset(usesGtids(), files)),
                position(server.loggedOffset(usesGtids())),
            witness.filter(this::isFromThisServer).map(last -> last.bytesBehind(files)).orElse(0L),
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
    return new SharedLogCopy(start, (tables, until) -> openStream(start, tables));
  }

  @Override
  public SourceSnapshot restartLog() {
    requireAllTables();
    replica = server.replicaState();
    int era = hasKnownPosition() ? requireNonNull(anchor).epoch() + 1 : 0;
    Optional<String> given = server.settings().start().filter(start -> era == 0);
    SourceSnapshot first =
        given.isPresent()
            ? startAt(given.get())
            : MySqlSnapshot.take(server, history.lastDescribed(), needed, era, wantsGtids());
    anchor = parse(first.position());
    witness = Optional.empty();
    creations.clear();
    return first;
  }

  @Override
  public SourceSnapshot openSnapshot() {
    // A comparison reads every table, and has no second try.
    if (lock == null || comparing) {
      requireAllTables();
    }
    return hasKnownPosition()
        ? MySqlSnapshot.take(
            server,
            history.lastDescribed(),
            needed,
            requireNonNull(anchor).epoch(),
            usesGtids() && server.hasGtids())
        : MySqlSnapshot.take(server, history.lastDescribed(), needed, 0, wantsGtids());
  }

  @Override
  public SourcePosition currentPosition() {
    return position(server.committedOffset(usesGtids()));
  }

  @Override
  public ChangeStream openStream(SourcePosition from, List<TableSubscription> tables) {
    tables.stream()
        .filter(table -> table.readBack().isEmpty())
        .forEach(table -> needed.remove(table.projection().table().name()));
    openStream = new MySqlChangeStream(server, history, parse(from), tables);
    return openStream;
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

  private void requireAllTables() {
    history.lastDescribed().forEach(table -> needed.add(table.name()));
  }

  private boolean hasKnownPosition() {
    if (anchor == null) {
      SourceState lake = memory.get();
      witness = lake.position().map(checkpoint -> BinlogFileStamp.fromJson(lake.note().text()));
      anchor = lake.position().map(this::parse).orElse(null);
      unused = lake;
    }
    return anchor != null;
  }

  /** Reading the lake is slow, so the first description uses what was read for the log's state. */
  private SourceState readStoredState() {
    SourceState lake = unused != null && history.lastDescribed().isEmpty() ? unused : memory.get();
    unused = null;
    return lake;
  }

  private Optional<String> findGap(MySqlPosition known, List<FileOffset> files) {
    boolean gtids = usesGtids();
    BinlogFileStamp last = witness.orElse(null);
    if (gtids
        && (!server.hasGtids()
            || (known.offset() instanceof MariaDbGtidSet) != server.isMariaDb())) {
      return Optional.of("the server does not use such GTIDs");
    }
    if (server.settings().gtids().filter(wanted -> wanted != gtids).isPresent()) {
      return Optional.of("source.positions now asks for another kind of position");
    }
    if (last != null && !isFromThisServer(last)) {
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
    return last != null && last.conflictsWith(files, this::fileCreationTime)
        ? Optional.of(
            "the binlog is not the one that Firn has read, so it was reset, or the server was"
                + " restored from a backup")
        : Optional.empty();
  }

  private boolean isReadable(SourcePosition position) {
    return logState()
        .filter(
            log ->
                log.broken().isEmpty()
                    && isAtOrAfter(position, log.start())
                    && isAtOrAfter(log.end(), position))
        .isPresent();
  }

  /**
   * Tables start empty there. Their rows in the log can be read only if they have today's columns.
   */
  private SourceSnapshot startAt(String given) {
    BinlogOffset start = server.parseOffset(given);
    if (start instanceof FileOffset place && server.isMariaDb() && wantsGtids()) {
      start = server.gtidsAt(place).orElse(start);
    }
    boolean gtids = !(start instanceof FileOffset);
    if ((gtids && !server.hasGtids())
        || server.settings().gtids().filter(wanted -> wanted != gtids).isPresent()) {
      refuse(
          "source.start is not of the kind of position that source.positions and the server's"
              + " gtid_mode allow.");
    }
    BinlogOffset earliest = server.earliestOffset(gtids, server.binlogFiles());
    BinlogOffset end = server.loggedOffset(gtids);
    if (!start.isAtOrAfter(earliest) || !end.isAtOrAfter(start)) {
      refuse(
          "source.start is %s, but the binlog reaches from %s to %s. Give a position in there, or leave it out to copy the tables."
              .formatted(given, earliest, end));
    }
    BinlogOffset from = start;
    history
        .readDdl(
            history.lastDescribed().stream()
                .collect(Collectors.toMap(MySqlTable::catalog, table -> from)),
            server.binlogEnd())
        .alterations()
        .forEach(
            (table, statements) ->
                refuse(
                    "the columns of %s have changed since source.start, last at %s. Start after that, or leave source.start out to copy the tables."
                        .formatted(
                            table, statements.get(statements.size() - 1).transaction().start())));
    return new EmptySnapshot(new SourcePosition(new MySqlPosition(0, start).toString()), true);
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

  private boolean usesGtids() {
    return !(requireNonNull(anchor).offset() instanceof FileOffset);
  }

  private boolean isFromThisServer(BinlogFileStamp last) {
    return last.serverIdentity().equals(server.identity());
  }

  private long fileCreationTime(String file) {
    return creations.computeIfAbsent(
        file, name -> BinlogFetcher.fileCreationTime(server.settings(), name));
  }

  private MySqlPosition parse(SourcePosition position) {
    return MySqlPosition.parse(position.text(), server.isMariaDb());
  }

  private SourcePosition position(BinlogOffset progress) {
    return new SourcePosition(
        new MySqlPosition(requireNonNull(anchor).epoch(), progress).toString());
  }

  private void refuse(String problem) {
    throw new FirnException.BadSettings("MySQL at " + server.settings() + ": " + problem);
  }

  private static List<MySqlTable> asMySqlTables(List<SourceTable> tables) {
    return tables.stream().map(MySqlTable.class::cast).toList();
  }
}
