package dev.firn.engine.runtime;

import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.engine.runtime.MemoryDatabase.Change;
import dev.firn.source.ChangeStream;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.TableSubscription;
import dev.firn.source.ability.SupportsConcurrentSnapshot;
import dev.firn.source.ability.SupportsLogRetention;
import dev.firn.source.ability.SupportsTableCapture;
import dev.firn.source.ability.SupportsWatermark;
import dev.firn.source.table.Projection;
import dev.firn.source.table.RowCondition;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.apache.iceberg.util.DateTimeUtil;

/**
 * A connection to a {@link MemoryDatabase}. Like PostgreSQL, it passes in silence over what has
 * been acknowledged, so a log that was not held loses changes.
 */
final class MemorySource
    implements Source,
        SupportsConcurrentSnapshot,
        SupportsLogRetention,
        SupportsTableCapture,
        SupportsWatermark {
  private final MemoryDatabase database;
  private boolean locked;

  MemorySource(MemoryDatabase database) {
    this.database = database;
  }

  static int parse(SourcePosition position) {
    return Integer.parseInt(position.text());
  }

  @Override
  public boolean isAtOrAfter(SourcePosition position, SourcePosition other) {
    return parse(position) >= parse(other);
  }

  @Override
  public void lock() {
    locked = true;
  }

  @Override
  public List<SourceTable> describeTables(Predicate<TableName> wanted) {
    return database.tables().stream().filter(table -> wanted.test(table.name())).toList();
  }

  @Override
  public boolean setCapturedTables(List<SourceTable> tables) {
    database.beforeCapture.accept(tables);
    return false;
  }

  @Override
  public long estimateBytes(SourceTable table) {
    return database.tableBytes;
  }

  @Override
  public Optional<LogState> logState() {
    database.beforeLogState.run();
    return database.slot < 0
        ? Optional.empty()
        : Optional.of(
            new LogState(
                position(database.slot),
                currentPosition(),
                retainedBytes().orElseThrow(),
                Optional.empty()));
  }

  @Override
  public OptionalLong retainedBytes() {
    return OptionalLong.of((database.end() - database.slot) * database.bytesPerChange);
  }

  @Override
  public OptionalLong spareBytes() {
    return OptionalLong.of(database.maxLogBytes - retainedBytes().orElseThrow());
  }

  @Override
  public SourceSnapshot restartLog() {
    SourceSnapshot snapshot = openSnapshot();
    database.slot = parse(snapshot.position());
    return snapshot;
  }

  @Override
  public SourceSnapshot openSnapshot() {
    database.beforeSnapshot.run();
    SourceSnapshot snapshot = new Snapshot(database, currentPosition());
    database.afterSnapshot.run();
    return snapshot;
  }

  @Override
  public SourcePosition currentPosition() {
    return position(database.end());
  }

  @Override
  public Instant clock() {
    return database.clock();
  }

  @Override
  public Optional<Watermark> watermark(Duration wait) {
    return Optional.of(new Watermark(clock(), currentPosition()));
  }

  @Override
  public ChangeStream openStream(SourcePosition from, List<TableSubscription> tables) {
    if (locked) {
      database.streamStarts.add(parse(from));
    } else {
      database.secondStreams.incrementAndGet();
      database.beforeSecondStream.run();
    }
    return new Stream(parse(from), tables);
  }

  @Override
  public void acknowledge(SourcePosition position) {
    if (!database.keepsLog) {
      database.slot = Math.max(database.slot, parse(position));
    }
  }

  @Override
  public void detach() {
    database.slot = -1;
  }

  @Override
  public void close() {}

  private static SourcePosition position(int changes) {
    return new SourcePosition(Integer.toString(changes));
  }

  private static void setRow(ChangeBatch batch, Projection projection, long id, String text) {
    for (Projection.Output output : projection.outputs()) {
      Object value = output.column().id() == 1 ? id : text;
      VectorValues.set(batch.vector(output.batchColumn()), batch.size(), value);
    }
  }

  private record Snapshot(MemoryDatabase database, SourcePosition position)
      implements SourceSnapshot {
    @Override
    public void setResumable(boolean resumable) {
      database.snapshotMayEnd = resumable;
    }

    @Override
    public void read(
        Projection projection,
        RowCondition condition,
        Supplier<ChangeBatch> first,
        UnaryOperator<ChangeBatch> receiver) {
      String table = projection.table().identity();
      database.beforeRead.accept(table);
      ChangeBatch batch = first.get();
      try {
        for (var row : database.rows(table, parse(position)).entrySet()) {
          setRow(batch, projection, row.getKey(), row.getValue());
          batch.endRow(ChangeBatch.Operation.INSERT);
        }
        batch = receiver.apply(batch);
      } finally {
        batch.close();
      }
    }

    @Override
    public void close() {}
  }

  private final class Stream implements ChangeStream {
    private final List<TableSubscription> tables;
    private int position;
    private int limit = Integer.MAX_VALUE;
    private long changes;

    Stream(int from, List<TableSubscription> tables) {
      this.position = from;
      this.tables = tables;
    }

    @Override
    public void stopAt(SourcePosition newLimit) {
      limit = newLimit == null ? Integer.MAX_VALUE : parse(newLimit);
    }

    @Override
    public ReadState advance(Duration wait) {
      if (position >= limit) {
        return ReadState.AT_LIMIT;
      }
      if (position == database.end()) {
        LockSupport.parkNanos(wait.toNanos());
        return ReadState.BETWEEN_TRANSACTIONS;
      }
      Change change = database.changeAfter(position);
      for (TableSubscription table : tables) {
        if (table.projection().table().identity().equals(change.table())
            && position >= Math.max(database.slot, parse(table.from()))) {
          deliver(change, table);
        }
      }
      position++;
      return ReadState.BETWEEN_TRANSACTIONS;
    }

    @Override
    public SourcePosition position() {
      return MemorySource.position(position);
    }

    @Override
    public long changeCount() {
      return changes;
    }

    @Override
    public void flush() {}

    @Override
    public void acknowledge(SourcePosition upTo) {
      MemorySource.this.acknowledge(upTo);
    }

    @Override
    public void close() {}

    private void deliver(Change change, TableSubscription table) {
      database.beforeDelivery.accept(change);
      if (change.truncatedAt() != null) {
        long micros = DateTimeUtil.microsFromInstant(change.truncatedAt());
        table.receiver().truncate(new ChangeOrigin(micros, (long) position, null, null));
        changes++;
        return;
      }
      ChangeBatch batch = table.receiver().newBatch();
      setRow(batch, table.projection(), change.id(), change.text());
      batch.endRow(change.isUpdate() ? ChangeBatch.Operation.UPDATE : ChangeBatch.Operation.INSERT);
      table.receiver().accept(batch);
      database.delivered.add(change);
      changes++;
    }
  }
}
