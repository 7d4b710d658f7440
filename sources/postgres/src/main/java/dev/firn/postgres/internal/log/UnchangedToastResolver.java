package dev.firn.postgres.internal.log;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.postgres.internal.catalog.PostgresTable;
import dev.firn.postgres.internal.rows.LakeValuePrinter;
import dev.firn.source.TableSubscription;
import dev.firn.source.ability.SupportsRowLookup;
import dev.firn.source.table.Projection;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import org.apache.arrow.vector.FieldVector;
import org.jspecify.annotations.Nullable;

/**
 * Finds the TOAST values that updates left out as unchanged, as they were at each update: in an
 * earlier change of the same row, or else in the lake. The source's table cannot tell, as it may
 * have changed since.
 */
final class UnchangedToastResolver {
  /**
   * A row as a change left it.
   *
   * @param change the change, as the log has it
   * @param known the change, completed with the values of earlier changes to the row
   * @param lakeKey a tuple with the key under which the lake has the row's other values
   */
  record RowVersion(LogTuple change, LogTuple known, LogTuple lakeKey) {}

  private final Projection projection;
  private final PostgresTable table;
  private final TableSubscription.Receiver receiver;
  private final int[] keyColumns;

  UnchangedToastResolver(TableSubscription subscription) {
    this.projection = subscription.projection();
    this.table = (PostgresTable) projection.table();
    this.receiver = subscription.receiver();
    this.keyColumns = table.keyIndexes();
  }

  /** Whether the lake has the exact values of the columns with these numbers. */
  boolean areStored(List<Integer> numbers) {
    return numbers.stream()
        .map(projection::indexOf)
        .allMatch(output -> output >= 0 && !projection.outputs().get(output).masked());
  }

  /** The version that each change leaves, or null for one that removes a row. */
  List<@Nullable RowVersion> versions(List<GeneratedColumnSink.BufferedChange> changes) {
    Map<List<@Nullable String>, RowVersion> latest = new HashMap<>();
    List<@Nullable RowVersion> versions = new ArrayList<>();
    for (int i = 0; i < changes.size(); i++) {
      GeneratedColumnSink.BufferedChange change = changes.get(i);
      if (change.operation().removes()) {
        versions.add(null);
        continue;
      }
      LogTuple tuple = change.tuple();
      boolean moved = i > 0 && changes.get(i - 1).operation() == Operation.BEFORE;
      LogTuple formerKey = moved ? changes.get(i - 1).tuple() : tuple;
      RowVersion earlier = latest.remove(formerKey.texts(keyColumns));
      LogTuple known = tuple.copy();
      if (earlier != null) {
        known.fillFrom(earlier.known);
      }
      RowVersion version =
          new RowVersion(tuple, known, earlier == null ? formerKey : earlier.lakeKey);
      latest.put(tuple.texts(keyColumns), version);
      versions.add(version);
    }
    return versions;
  }

  /**
   * Looks the missing columns up in the lake, and passes each version that is found there to the
   * action, with a completed tuple. The receiver must have been given every change before these
   * versions, and none of their own.
   */
  void readFromLake(
      List<RowVersion> versions, List<Integer> missing, BiConsumer<RowVersion, LogTuple> action) {
    if (!(receiver instanceof SupportsRowLookup lake)) {
      return;
    }
    BatchingTupleSink keys =
        new BatchingTupleSink(projection, new LakeLookup(lake, versions, missing, action));
    try {
      versions.forEach(version -> keys.row(Operation.DELETE, version.lakeKey));
      keys.flush();
    } finally {
      keys.close();
    }
  }

  /** Takes the versions' keys, batch by batch, and looks their rows up. */
  private final class LakeLookup implements TableSubscription.Receiver {
    private final SupportsRowLookup lake;
    private final List<RowVersion> versions;
    private final List<Projection.Output> outputs;
    private final BiConsumer<RowVersion, LogTuple> action;
    private int done;

    LakeLookup(
        SupportsRowLookup lake,
        List<RowVersion> versions,
        List<Integer> missing,
        BiConsumer<RowVersion, LogTuple> action) {
      this.lake = lake;
      this.versions = versions;
      this.outputs =
          missing.stream().map(projection::indexOf).map(projection.outputs()::get).toList();
      this.action = action;
    }

    @Override
    public ChangeBatch newBatch() {
      return receiver.newBatch();
    }

    @Override
    public void accept(ChangeBatch keys) {
      try (keys) {
        lake.lookUp(
            keys, outputs.stream().map(Projection.Output::batchColumn).toList(), this::found);
        done += keys.size();
      }
    }

    @Override
    public void truncate(ChangeOrigin origin) {
      throw new IllegalStateException("A lookup has only keys");
    }

    private void found(int keyRow, List<FieldVector> vectors, int row) {
      RowVersion version = versions.get(done + keyRow);
      LogTuple whole = version.known.copy();
      for (int i = 0; i < outputs.size(); i++) {
        int number = outputs.get(i).column().id();
        String text =
            LakeValuePrinter.print(
                table.column(number),
                outputs.get(i).type(),
                vectors.get(i),
                vectors.get(outputs.size()),
                row);
        whole.set(table.indexOf(number), text == null ? null : text.getBytes(UTF_8));
      }
      action.accept(version, whole);
    }
  }
}
