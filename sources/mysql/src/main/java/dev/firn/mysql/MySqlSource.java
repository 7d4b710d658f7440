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
import dev.firn.source.ability.SupportsServerLock;
import dev.firn.source.ability.SupportsTableCapture;
import dev.firn.source.ability.SupportsWatermark;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.time.Instant;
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
 * it keeps its binlog for a fixed time, whoever reads it. So the pipeline counts as having a log
 * once the lake has a checkpoint. See {@link MySqlSnapshot} for the copy, {@link
 * MySqlSchemaHistory} for DDL and {@link BinlogFileStamp} for restores.
 */
final class MySqlSource
    implements Source,
        SupportsTableCapture,
        SupportsLogCopy,
        SupportsCheckpointNote,
        SupportsServerLock,
        SupportsWatermark {
  private final MySqlServer server;
  private final String pipeline;
  private final int copyWorkers;
  private final Supplier<SourceState> storedState;
  private final MySqlSchemaHistory history;
  private final MySqlWatermarks watermarks;
  private final Map<String, Long> fileCreationTimes = new HashMap<>();

  /**
   * Any position of the pipeline. All others have the same epoch and the same kind of offset. Null
   * before the first copy.
   */
  private @Nullable MySqlPosition knownPosition;

  /** The tables that a snapshot must be able to read, by locking them if need be. */
  private final Set<TableName> neededTables = ConcurrentHashMap.newKeySet();

  private boolean comparing;

  /** Whether nothing in the binlog continues the known position. */
  private boolean hasGap;

  private Optional<BinlogFileStamp> fileStamp = Optional.empty();

  /** What the server had applied as a replica when its binlog was last found to have no gap. */
  private @Nullable ReplicaState replica;

  private @Nullable SourceState cachedState;
  private @Nullable MySqlPipelineLock lock;
  private @Nullable MySqlChangeStream lastStream;

  MySqlSource(MySqlServer server, SourceContext pipeline) {
    this.server = server;
    this.pipeline = pipeline.name();
    this.copyWorkers = pipeline.copyWorkers();
    MySqlCatalog catalog = new MySqlCatalog(server, pipeline);
    this.storedState = pipeline.state();
    this.watermarks = new MySqlWatermarks(server);
    this.history = new MySqlSchemaHistory(server, catalog, this::readStoredState, this::isReadable);
  }

  @Override
  public boolean isAtOrAfter(SourcePosition position, SourcePosition other) {
    return server.parsePosition(position).isAtOrAfter(server.parsePosition(other));
  }

  @Override
  public SourcePosition earliest(SourcePosition left, SourcePosition right) {
    return server.parsePosition(left).earliest(server.parsePosition(right)).toSourcePosition();
  }

  @Override
  public List<CheckFinding> check(List<SourceTable> tables) {
    return MySqlRequirements.checkAll(
        server, tables, hasKnownPosition() ? usesGtids() : wantsGtids());
  }

  @Override
  public SourceNote note(SourcePosition position) {
    FileOffset fileOffset =
        Optional.ofNullable(lastStream)
            .filter(last -> last.position().equals(position))
            .flatMap(MySqlChangeStream::lastEnd)
            .orElseGet(server::binlogEnd);
    if (replica == null) {
      replica = server.replicaState();
    }
    fileStamp =
        Optional.of(
            new BinlogFileStamp(
                server.identity(), fileOffset, fileCreationTime(fileOffset.file()), replica));
    return new SourceNote(fileStamp.get().toJson());
  }

  @Override
  public void lock() {
    lock = MySqlPipelineLock.take(server.settings(), pipeline);
  }

  @Override
  public boolean isLocked() {
    return MySqlPipelineLock.isHeld(server.session(), pipeline);
  }

  /** The server knows a client's address but not its name, so only the process id is compared. */
  /** MariaDB has no {@code server_uuid}. */
  @Override
  public Optional<String> identity() {
    return Optional.of(
        server
                .session()
                .queryValue("SELECT CONCAT_WS(' ', @@server_id, @@hostname, @@port, @@datadir)")
            + " "
            + server.session().settings().database());
  }

  @Override
  public void breakLock(long pid, String host) {
    MySqlPipelineLock.breakLock(server.session(), pipeline, pid, host);
  }

  @Override
  public List<SourceTable> describeTables(Predicate<TableName> wanted) {
    return List.copyOf(history.describe(wanted));
  }

  /** The binlog has every table already, so this only checks for a filter. */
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
    MySqlPosition known = requireNonNull(knownPosition);
    List<FileOffset> files = server.binlogFiles();
    Optional<String> gap = findGap(known, files);
    hasGap = gap.isPresent();
    if (hasGap) {
      // Nothing in the binlog continues the lake's position, so the log is reported as starting in
      // the next epoch.
      SourcePosition next = new MySqlPosition(known.epoch() + 1, known.offset()).toSourcePosition();
      return Optional.of(new LogState(next, next, 0, gap));
    }
    return Optional.of(
        new LogState(
            position(server.earliestOffset(usesGtids(), files)),
                position(server.loggedOffset(usesGtids())),
            fileStamp.filter(this::isFromThisServer).map(last -> last.bytesAfter(files)).orElse(0L),
                Optional.empty()));
  }

  @Override
  public String logName() {
    return "binlog";
  }

  @Override
  public LogCopy copyLog() {
    comparing = true;
    SourcePosition start = storedState.get().position().orElseThrow();
    return new SharedLogCopy(start, (tables, until) -> openStream(start, tables));
  }

  @Override
  public SourceSnapshot restartLog() {
    requireAllTables();
    replica = server.replicaState();
    int epoch = hasKnownPosition() ? requireNonNull(knownPosition).epoch() + 1 : 0;
    Optional<String> given = server.settings().start();
    SourceSnapshot first =
        epoch == 0 && given.isPresent()
            ? startAt(given.get())
            : takeSnapshot(epoch, wantsGtids(), MySqlServer.COMMIT_TIMEOUT);
    knownPosition = server.parsePosition(first.position());
    fileStamp = Optional.empty();
    fileCreationTimes.clear();
    hasGap = false;
    lastStream = null;
    return first;
  }

  @Override
  public SourceSnapshot openSnapshot() {
    // A comparison reads every table, and has no second try.
    boolean compares = lock == null || comparing;
    if (compares) {
      requireAllTables();
    }
    // Otherwise the stream waits meanwhile.
    Duration timeout = compares ? MySqlServer.COMMIT_TIMEOUT : MySqlSnapshot.SHORT_COMMIT_TIMEOUT;
    return hasKnownPosition()
        ? takeSnapshot(
            requireNonNull(knownPosition).epoch(), usesGtids() && server.hasGtids(), timeout)
        : takeSnapshot(0, wantsGtids(), timeout);
  }

  @Override
  public SourcePosition currentPosition() {
    return position(server.committedOffset(usesGtids()));
  }

  @Override
  public Instant clock() {
    return watermarks.clock();
  }

  /** Before the log is started afresh, the position is of the kind that it will then have. */
  @Override
  public Optional<Watermark> watermark(Duration wait) {
    if (!hasKnownPosition()) {
      // With source.start, only that says which kind it is.
      return server.settings().start().isPresent()
          ? Optional.empty()
          : watermarks.take(wait, 0, wantsGtids(), null);
    }
    int epoch = requireNonNull(knownPosition).epoch();
    return hasGap
        ? watermarks.take(wait, epoch + 1, wantsGtids(), null)
        : watermarks.take(wait, epoch, usesGtids(), lastStream);
  }

  @Override
  public ChangeStream openStream(SourcePosition from, List<TableSubscription> tables) {
    tables.stream()
        .filter(table -> table.readBack().isEmpty())
        .forEach(table -> neededTables.remove(table.projection().table().name()));
    lastStream = new MySqlChangeStream(server, history, server.parsePosition(from), tables);
    return lastStream;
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

  private SourceSnapshot takeSnapshot(int epoch, boolean gtids, Duration timeout) {
    return MySqlSnapshot.take(
        server,
        history.lastDescribed(),
        neededTables,
        new MySqlSnapshot.Request(epoch, gtids, copyWorkers, timeout));
  }

  private void requireAllTables() {
    history.lastDescribed().forEach(table -> neededTables.add(table.name()));
  }

  private boolean hasKnownPosition() {
    if (knownPosition == null) {
      SourceState lake = storedState.get();
      fileStamp = lake.position().map(checkpoint -> BinlogFileStamp.fromJson(lake.note().text()));
      knownPosition = lake.position().map(server::parsePosition).orElse(null);
      cachedState = lake;
    }
    return knownPosition != null;
  }

  /** Reading the lake is slow, so the first description uses what was read for the log's state. */
  private SourceState readStoredState() {
    SourceState lake =
        cachedState != null && history.lastDescribed().isEmpty() ? cachedState : storedState.get();
    cachedState = null;
    return lake;
  }

  private Optional<String> findGap(MySqlPosition known, List<FileOffset> files) {
    boolean gtids = usesGtids();
    BinlogFileStamp last = fileStamp.orElse(null);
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
   * Starts the pipeline at {@code source.start} with empty tables. The binlog's rows can be read
   * only if no columns have changed since then.
   */
  private SourceSnapshot startAt(String given) {
    BinlogOffset start = server.parseOffset(given);
    if (start instanceof FileOffset fileOffset && server.isMariaDb() && wantsGtids()) {
      start = server.gtidsAt(fileOffset).orElse(start);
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
    return new EmptySnapshot(new MySqlPosition(0, start).toSourcePosition(), true);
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
    return !(requireNonNull(knownPosition).offset() instanceof FileOffset);
  }

  private boolean isFromThisServer(BinlogFileStamp last) {
    return last.serverIdentity().equals(server.identity());
  }

  private long fileCreationTime(String file) {
    return fileCreationTimes.computeIfAbsent(
        file, name -> BinlogFetcher.fileCreationTime(server.settings(), name));
  }

  private SourcePosition position(BinlogOffset offset) {
    return new MySqlPosition(requireNonNull(knownPosition).epoch(), offset).toSourcePosition();
  }

  private void refuse(String problem) {
    throw new FirnException.BadSettings("MySQL at " + server.settings() + ": " + problem);
  }
}
