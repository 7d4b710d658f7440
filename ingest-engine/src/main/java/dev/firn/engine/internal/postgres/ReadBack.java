package dev.firn.engine.internal.postgres;

import dev.firn.engine.internal.source.OutOfStep;
import dev.firn.engine.internal.source.RowCondition;
import dev.firn.engine.internal.source.SourceSnapshot;
import dev.firn.engine.internal.source.Subscription;
import dev.firn.writer.internal.ChangeBatch;
import dev.firn.writer.internal.Origin;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Replaces the row of each key that the log touches with the one that a snapshot has. This makes
 * one whole of a copy whose ranges were read at different times: a row that no change touched is
 * the same in all of them.
 */
final class ReadBack implements RowSink {
  private static final int KEYS_PER_QUERY = 5000;

  private final Subscription subscription;
  private final PgTable table;
  private final SourceSnapshot snapshot;
  private final RowSink deletes;
  private final int[] keyColumns;
  private final Set<List<@Nullable String>> keys = new LinkedHashSet<>();

  ReadBack(Subscription subscription, SourceSnapshot snapshot, RowSink deletes) {
    this.subscription = subscription;
    this.table = (PgTable) subscription.projection().table();
    this.snapshot = snapshot;
    this.deletes = deletes;
    this.keyColumns = table.key().stream().mapToInt(table::indexOf).toArray();
  }

  @Override
  public void row(ChangeBatch.Operation operation, Tuple tuple) {
    if (keys.add(Arrays.stream(keyColumns).<@Nullable String>mapToObj(tuple::text).toList())) {
      deletes.row(ChangeBatch.Operation.DELETE, tuple);
    }
    if (keys.size() == KEYS_PER_QUERY) {
      flush();
    }
  }

  @Override
  public void truncate(Origin origin) {
    throw new OutOfStep(table.name(), "it was truncated during its copy");
  }

  @Override
  public void flush() {
    if (keys.isEmpty()) {
      return;
    }
    deletes.flush();
    GivenRows given = new GivenRows(table.key().stream().map(table::column).toList());
    keys.forEach(given::add);
    keys.clear();
    Subscription.Receiver receiver = subscription.receiver();
    snapshot.read(
        subscription.projection(),
        new RowCondition(
            "(%1$s) IN (SELECT %1$s FROM %2$s)"
                .formatted(table.keyList(), given.relation("given"))),
        receiver::newBatch,
        batch -> {
          receiver.accept(batch);
          return receiver.newBatch();
        });
  }

  @Override
  public void close() {
    deletes.close();
  }
}
