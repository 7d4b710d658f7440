package dev.firn.engine.simulation;

import dev.firn.catalog.FirnException;
import dev.firn.source.ChangeStream;
import dev.firn.source.CheckFinding;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.TableSubscription;
import dev.firn.source.ability.SupportsLogRetention;
import dev.firn.source.ability.SupportsRestoreDetection;
import dev.firn.source.ability.SupportsServerLock;
import dev.firn.source.ability.SupportsTableCapture;
import dev.firn.source.ability.SupportsWatermark;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Predicate;
import java.util.function.Supplier;

/**
 * One instance's connection to the model database. Losing the lock to a rival keeps it only from
 * starting the log afresh, so that the lake's own guards have to stop it.
 */
class FaultySource
    implements Source,
        SupportsTableCapture,
        SupportsLogRetention,
        SupportsRestoreDetection,
        SupportsServerLock,
        SupportsWatermark {
  private final ModelDatabase database;
  private final SimulatedProcess instance;
  private final ModelCheck check;
  private final Runnable onRead;
  private final int incarnation;
  private volatile boolean frozen;

  /** Takes the start of the database that the instance has found. It reaches no later one. */
  FaultySource(
      ModelDatabase database,
      int incarnation,
      SimulatedProcess instance,
      ModelCheck check,
      Runnable onRead) {
    this.database = database;
    this.incarnation = incarnation;
    this.instance = instance;
    this.check = check;
    this.onRead = onRead;
  }

  @Override
  public void lock() {
    run(FaultPoint.ASK_SOURCE, "", () -> database.lock(this));
  }

  /** To a newcomer, the holder's connection has always been lost. */
  @Override
  public boolean isLocked() {
    return false;
  }

  @Override
  public void breakLock(long pid, String host) {}

  @Override
  public List<SourceTable> describeTables(Predicate<TableName> wanted) {
    return ask(
        () ->
            database.tables().stream()
                .<SourceTable>map(table -> table.describedDuring(database.trouble()))
                .toList());
  }

  @Override
  public boolean setCapturedTables(List<SourceTable> tables) {
    return ask(() -> false);
  }

  @Override
  public long estimateBytes(SourceTable table) {
    return ask(() -> (long) ((ModelTable) table).ranges() << 26);
  }

  @Override
  public Optional<LogState> logState() {
    return ask(() -> database.slot().stream().mapToObj(this::logFrom).findAny());
  }

  @Override
  public OptionalLong retainedBytes() {
    return OptionalLong.empty();
  }

  @Override
  public String incarnation() {
    return ask(() -> Integer.toString(database.incarnation()));
  }

  @Override
  public Optional<Fork> findFork(String earlier) {
    return ask(() -> database.forkSince(Integer.parseInt(earlier)))
        .map(end -> new Fork(new SourcePosition(end.toString()), "a standby took over at " + end));
  }

  @Override
  public SourceSnapshot restartLog() {
    return call(
        FaultPoint.START_LOG,
        "",
        () -> {
          if (!database.isLockedBy(this)) {
            throw new FirnException.OutsideFailure("The connection was lost with its lock");
          }
          return new FaultySnapshot(database, this, database.restartSlot());
        });
  }

  @Override
  public void detach() {
    throw new UnsupportedOperationException();
  }

  @Override
  public SourceSnapshot openSnapshot() {
    return ask(() -> new FaultySnapshot(database, this, database.takeSnapshot()));
  }

  @Override
  public SourcePosition currentPosition() {
    return ask(() -> new SourcePosition(Integer.toString(database.end())));
  }

  @Override
  public Instant clock() {
    return ask(database::clock);
  }

  @Override
  public Optional<Watermark> watermark(Duration wait) {
    return Optional.of(new Watermark(clock(), currentPosition()));
  }

  @Override
  public ChangeStream openStream(SourcePosition from, List<TableSubscription> tables) {
    return ask(() -> new FaultyStream(database, this, Integer.parseInt(from.text()), tables));
  }

  @Override
  public void acknowledge(SourcePosition position) {
    int upTo = Integer.parseInt(position.text());
    try {
      run(
          FaultPoint.ACKNOWLEDGE,
          "",
          () -> {
            check.acknowledged(upTo);
            database.advanceSlot(upTo);
          });
    } finally {
      if (frozen) {
        check.acknowledged(upTo);
        database.acknowledgeLate(upTo);
      }
    }
  }

  @Override
  public boolean isAtOrAfter(SourcePosition left, SourcePosition right) {
    return Integer.compare(Integer.parseInt(left.text()), Integer.parseInt(right.text())) >= 0;
  }

  @Override
  public List<CheckFinding> check(List<SourceTable> tables) {
    return List.of();
  }

  @Override
  public void close() {}

  ChangeStream.ReadState readLog(Supplier<ChangeStream.ReadState> step) {
    // The step calls the engine back, whose own operations must find the gate open.
    run(FaultPoint.READ_LOG, "", onRead);
    return read(step);
  }

  /** Reads from the log that the instance has connected to, which a failover replaces. */
  <T> T read(Supplier<T> answer) {
    requireSameServer();
    try {
      return answer.get();
    } finally {
      requireSameServer();
    }
  }

  private void requireSameServer() {
    if (incarnation != database.incarnation()) {
      throw gone();
    }
  }

  private static RuntimeException gone() {
    return new FirnException.OutsideFailure("The connection is gone");
  }

  void run(FaultPoint operation, String subject, Runnable effect) {
    call(
        operation,
        subject,
        () -> {
          effect.run();
          return true;
        });
  }

  private LogState logFrom(int start) {
    int end = database.end();
    return new LogState(
        new SourcePosition(Integer.toString(start)),
        new SourcePosition(Integer.toString(end)),
        end - start,
        Optional.empty());
  }

  private <T> T ask(Supplier<T> answer) {
    return call(FaultPoint.ASK_SOURCE, "", answer);
  }

  private <T> T call(FaultPoint operation, String subject, Supplier<T> effect) {
    return instance.call(
        operation,
        subject,
        () -> {
          if (frozen || database.isDown()) {
            throw gone();
          }
          requireSameServer();
          return effect.get();
        },
        fault -> {
          if (fault == Fault.FROZEN) {
            frozen = true;
          }
          return new FirnException.OutsideFailure("Injected " + fault);
        });
  }
}
