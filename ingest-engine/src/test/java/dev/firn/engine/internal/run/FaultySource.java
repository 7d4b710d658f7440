package dev.firn.engine.internal.run;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.source.ChangeStream;
import dev.firn.engine.internal.source.Finding;
import dev.firn.engine.internal.source.Source;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.SourceSnapshot;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.Subscription;
import dev.firn.engine.internal.source.SupportsLogRetention;
import dev.firn.engine.internal.source.SupportsRestoreDetection;
import dev.firn.engine.internal.source.SupportsTableCapture;
import dev.firn.engine.internal.source.TableName;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Predicate;
import java.util.function.Supplier;

/**
 * One instance's connection to the model database. Losing the lock to a rival keeps it only from
 * starting the log afresh, so that the lake's own guards have to stop it.
 */
final class FaultySource
    implements Source, SupportsTableCapture, SupportsLogRetention, SupportsRestoreDetection {
  private final ModelDatabase database;
  private final Instance instance;
  private final ModelCheck check;
  private final Runnable onRead;

  FaultySource(ModelDatabase database, Instance instance, ModelCheck check, Runnable onRead) {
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
    instance.run(Operation.ASK_SOURCE, "", () -> database.lock(this), FaultySource::failure);
  }

  @Override
  public List<SourceTable> describe(Predicate<TableName> wanted) {
    return ask(() -> List.copyOf(database.tables()));
  }

  @Override
  public boolean setCapturedTables(List<SourceTable> tables) {
    return ask(() -> false);
  }

  @Override
  public long bytes(SourceTable table) {
    return ask(() -> (long) ((ModelTable) table).ranges() << 26);
  }

  @Override
  public Optional<LogState> log() {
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
        Operation.START_LOG,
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
  public SourceSnapshot snapshot() {
    return ask(() -> new FaultySnapshot(database, instance, database.takeSnapshot()));
  }

  @Override
  public SourcePosition mark() {
    return ask(() -> new SourcePosition(Integer.toString(database.end())));
  }

  @Override
  public ChangeStream stream(SourcePosition from, List<Subscription> tables) {
    return ask(() -> new FaultyStream(database, this, Integer.parseInt(from.text()), tables));
  }

  @Override
  public void acknowledge(SourcePosition position) {
    instance.run(
        Operation.ACKNOWLEDGE,
        "",
        () -> {
          check.acknowledged(Integer.parseInt(position.text()));
          database.advanceSlot(Integer.parseInt(position.text()));
        },
        FaultySource::failure);
  }

  @Override
  public boolean covers(SourcePosition left, SourcePosition right) {
    return Integer.compare(Integer.parseInt(left.text()), Integer.parseInt(right.text())) >= 0;
  }

  @Override
  public List<Finding> check(List<SourceTable> tables) {
    return List.of();
  }

  @Override
  public void close() {}

  ChangeStream.Place readLog(Supplier<ChangeStream.Place> step) {
    // The step calls the engine back, whose own operations must find the gate open.
    instance.run(Operation.READ_LOG, "", onRead, FaultySource::failure);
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
    return instance.call(Operation.ASK_SOURCE, "", answer, FaultySource::failure);
  }
}
