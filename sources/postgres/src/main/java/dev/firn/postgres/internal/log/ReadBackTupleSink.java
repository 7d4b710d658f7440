package dev.firn.postgres.internal.log;

import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.postgres.internal.catalog.PostgresTable;
import dev.firn.postgres.internal.rows.InlineRelation;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableSubscription;
import dev.firn.source.table.RowCondition;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Repairs a resumed copy, whose ranges were read under different snapshots. For each key that the
 * log has changed between those snapshots, it deletes the row and reads it again from the latest
 * one. All other rows are the same in every snapshot.
 */
final class ReadBackTupleSink implements TupleSink {
  private static final int KEYS_PER_QUERY = 5000;

  private final TableSubscription subscription;
  private final PostgresTable table;

  private final TupleSink deletes;
  private final int[] keyColumns;
  private final Set<List<@Nullable String>> keys = new LinkedHashSet<>();

  ReadBackTupleSink(TableSubscription subscription, TupleSink deletes) {
    this.subscription = subscription;
    this.table = (PostgresTable) subscription.projection().table();

    this.deletes = deletes;
    this.keyColumns = table.keyIndexes();
  }

  @Override
  public void row(Operation operation, LogTuple tuple) {
    if (keys.add(tuple.texts(keyColumns))) {
      deletes.row(Operation.DELETE, tuple);
    }
    if (keys.size() == KEYS_PER_QUERY) {
      flush();
    }
  }

  @Override
  public void truncate(ChangeOrigin origin) {
    throw new TableOutOfSyncException(table.name(), "it was truncated during its copy");
  }

  @Override
  public void flush() {
    if (keys.isEmpty()) {
      return;
    }
    deletes.flush();
    InlineRelation given = new InlineRelation(table.key().stream().map(table::column).toList());
    keys.forEach(given::add);
    keys.clear();
    String condition =
        "(%1$s) IN (SELECT %1$s FROM %2$s)"
            .formatted(table.quotedKeyColumns(), given.fromItem("given"));
    subscription.readBackRows(new RowCondition(condition));
  }

  @Override
  public void close() {
    deletes.close();
  }
}
