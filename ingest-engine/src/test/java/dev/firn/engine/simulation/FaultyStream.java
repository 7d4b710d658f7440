package dev.firn.engine.simulation;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.engine.simulation.ModelDatabase.Change;
import dev.firn.engine.simulation.ModelDatabase.Row;
import dev.firn.source.ChangeStream;
import dev.firn.source.ChangeStream.ReadState;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceTransaction;
import dev.firn.source.TableSubscription;
import dev.firn.source.ability.SupportsRestoreDetection;
import dev.firn.source.table.RowCondition;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.TreeSet;

/**
 * The model database's log. Like PostgreSQL, it passes in silence over what has been acknowledged,
 * so an early acknowledgement loses changes.
 */
final class FaultyStream implements ChangeStream, SupportsRestoreDetection.TransactionTracker {
  private static final int CHANGES_PER_STEP = 2;
  private static final int BATCH_ROWS = 3;

  private final ModelDatabase database;
  private final FaultySource source;
  private final Map<String, Delivery> deliveries = new LinkedHashMap<>();
  private final Queue<Change> open = new ArrayDeque<>();
  private Optional<SourceTransaction> last = Optional.empty();
  private int position;
  private int limit = Integer.MAX_VALUE;
  private long changeCount;

  FaultyStream(
      ModelDatabase database, FaultySource source, int from, List<TableSubscription> tables) {
    this.database = database;
    this.source = source;
    this.position = from;
    tables.forEach(
        table -> deliveries.put(table.projection().table().identity(), new Delivery(table)));
  }

  @Override
  public void stopAt(SourcePosition newLimit) {
    limit = newLimit == null ? Integer.MAX_VALUE : Integer.parseInt(newLimit.text());
  }

  @Override
  public ReadState advance(Duration wait) {
    return position >= limit ? ReadState.AT_LIMIT : source.readLog(this::step);
  }

  @Override
  public SourcePosition position() {
    return new SourcePosition(Integer.toString(position));
  }

  @Override
  public Optional<SourceTransaction> lastTransaction() {
    return last;
  }

  @Override
  public long changeCount() {
    return changeCount;
  }

  @Override
  public void flush() {
    deliveries.values().forEach(Delivery::flush);
  }

  @Override
  public void acknowledge(SourcePosition upTo) {
    source.acknowledge(upTo);
  }

  @Override
  public void close() {
    deliveries.values().forEach(Delivery::discard);
  }

  private ReadState step() {
    if (open.isEmpty()) {
      if (position == database.end()) {
        database.work(1);
      }
      Optional<List<Change>> next = database.transactionAfter(position);
      if (next.isEmpty()) {
        position++;
        return ReadState.BETWEEN_TRANSACTIONS;
      }
      open.addAll(next.get());
    }
    for (int i = 0; i < CHANGES_PER_STEP && !open.isEmpty(); i++) {
      Change change = open.remove();
      Delivery delivery = deliveries.get(change.table().identity());
      if (delivery != null && position >= Integer.parseInt(delivery.table.from().text())) {
        database.trouble().requireDecodable(change.table().name());
        changeCount++;
        delivery.add(change, database.origin(position + 1));
      }
    }
    if (!open.isEmpty()) {
      return ReadState.INSIDE_TRANSACTION;
    }
    position++;
    last =
        Optional.of(
            new SourceTransaction(position(), "transaction " + database.transactionId(position)));
    return ReadState.BETWEEN_TRANSACTIONS;
  }

  /** One table's changes on their way to its receiver. */
  private static final class Delivery {
    private final TableSubscription table;
    private final Set<String> toReadBack = new TreeSet<>();
    private ChangeBatch batch;
    private ChangeOrigin origin;

    Delivery(TableSubscription table) {
      this.table = table;
    }

    void add(Change change, ChangeOrigin transaction) {
      origin = transaction;
      Row before = change.before();
      Row after = change.after();
      if (before == null && after == null) {
        flush();
        table.receiver().truncate(origin);
      } else if (table.readBack().isPresent()) {
        readBack(before);
        readBack(after);
      } else if (before == null) {
        add(ChangeBatch.Operation.INSERT, after, true);
      } else if (after == null) {
        add(ChangeBatch.Operation.DELETE, identity(change), true);
      } else {
        boolean keyed = change.table().keyed();
        if (!keyed || before.id() != after.id()) {
          add(ChangeBatch.Operation.BEFORE, identity(change), true);
        }
        boolean absent = keyed && Objects.equals(before.body(), after.body());
        add(ChangeBatch.Operation.UPDATE, after, !absent);
      }
      if (batch != null && batch.size() >= BATCH_ROWS) {
        flush();
      }
    }

    void flush() {
      TableSubscription.Receiver receiver = table.receiver();
      if (batch != null) {
        ChangeBatch full = batch;
        batch = null;
        receiver.accept(full);
      }
      if (!toReadBack.isEmpty()) {
        String ids = String.join(",", toReadBack);
        toReadBack.clear();
        table
            .readBack()
            .orElseThrow()
            .read(
                table.projection(),
                new RowCondition(ids),
                receiver::newBatch,
                rows -> {
                  receiver.accept(rows);
                  return receiver.newBatch();
                });
      }
    }

    void discard() {
      if (batch != null) {
        batch.close();
        batch = null;
      }
    }

    private void readBack(Row row) {
      if (row != null && toReadBack.add(Long.toString(row.id()))) {
        add(ChangeBatch.Operation.DELETE, new Row(row.id(), null, null), true);
      }
    }

    private void add(ChangeBatch.Operation operation, Row row, boolean withBody) {
      if (batch == null) {
        batch = table.receiver().newBatch();
      }
      batch.setOrigin(origin);
      row.addTo(batch, table.projection(), withBody);
      batch.endRow(operation);
    }

    private static Row identity(Change change) {
      return change.table().keyed() ? new Row(change.before().id(), null, null) : change.before();
    }
  }
}
