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
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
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
        SupportsServerLock {
  private final ModelDatabase database;
  private final SimulatedProcess instance;
  private final ModelCheck check;
  private final Runnable onRead;

  FaultySource(
      ModelDatabase database, SimulatedProcess instance, ModelCheck check, Runnable onRead) {
    this.database = database;
    this.instance = instance;
    this.check = check;
    this.onRead = onRead;
  }

  static RuntimeException failure(Fault fault) {
    return new FirnException.OutsideFailure("Injected " + fault);
  }

  @Override
  public void lock() {
    instance.run(FaultPoint.ASK_SOURCE, "", () -> database.lock(this), FaultySource::failure);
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
    return ask(() -> List.copyOf(database.tables()));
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
  public SourceSnapshot restartLog() {
    return instance.call(
        FaultPoint.START_LOG,
        "",
        () -> {
          if (!database.isLockedBy(this)) {
            throw new FirnException.OutsideFailure("The connection was lost with its lock");
          }
          return new FaultySnapshot(database, instance, database.restartSlot());
        },
        FaultySource::failure);
  }

  @Override
  public void detach() {
    throw new UnsupportedOperationException();
  }

  @Override
  public SourceSnapshot openSnapshot() {
    return ask(() -> new FaultySnapshot(database, instance, database.takeSnapshot()));
  }

  @Override
  public SourcePosition currentPosition() {
    return ask(() -> new SourcePosition(Integer.toString(database.end())));
  }

  @Override
  public ChangeStream openStream(SourcePosition from, List<TableSubscription> tables) {
    return ask(() -> new FaultyStream(database, this, Integer.parseInt(from.text()), tables));
  }

  @Override
  public void acknowledge(SourcePosition position) {
    instance.run(
        FaultPoint.ACKNOWLEDGE,
        "",
        () -> {
          check.acknowledged(Integer.parseInt(position.text()));
          database.advanceSlot(Integer.parseInt(position.text()));
        },
        FaultySource::failure);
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
    instance.run(FaultPoint.READ_LOG, "", onRead, FaultySource::failure);
    return step.get();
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
    return instance.call(FaultPoint.ASK_SOURCE, "", answer, FaultySource::failure);
  }
}
