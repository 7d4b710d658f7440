package dev.firn.engine.internal.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.engine.internal.source.Projection;
import dev.firn.engine.internal.source.StoredValues;
import dev.firn.engine.internal.source.Subscription;
import dev.firn.writer.internal.ChangeBatch;
import dev.firn.writer.internal.Origin;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import org.apache.arrow.vector.FieldVector;
import org.jspecify.annotations.Nullable;

/**
 * Finds the large values that updates left out as unchanged, as they were at each update: in an
 * earlier change of the same row, or else in the lake. The source's table cannot tell, as it may
 * have changed since.
 */
final class UnchangedInputs {
  /**
   * A row as a change left it.
   *
   * @param change the change, as the log has it
   * @param known the same, with the values that earlier changes had
   * @param stored has the key under which the lake has the row's other values
   */
  record Version(Tuple change, Tuple known, Tuple stored) {}

  private final Projection projection;
  private final PgTable table;
  private final Subscription.Receiver receiver;
  private final int[] keyColumns;

  UnchangedInputs(Subscription subscription) {
    this.projection = subscription.projection();
    this.table = (PgTable) projection.table();
    this.receiver = subscription.receiver();
    this.keyColumns = table.key().stream().mapToInt(table::indexOf).toArray();
  }

  /** Whether the lake has the exact values of the columns with these numbers. */
  boolean areStored(List<Integer> numbers) {
    return numbers.stream()
        .map(projection::indexOf)
        .allMatch(output -> output >= 0 && !projection.outputs().get(output).masked());
  }

  /** The version that each change leaves, or null for one that removes a row. */
  List<@Nullable Version> versions(List<GeneratedColumns.Row> changes) {
    Map<List<@Nullable String>, Version> latest = new HashMap<>();
    List<@Nullable Version> versions = new ArrayList<>();
    for (int i = 0; i < changes.size(); i++) {
      GeneratedColumns.Row change = changes.get(i);
      if (change.operation().removes()) {
        versions.add(null);
        continue;
      }
      Tuple tuple = change.tuple();
      boolean moved = i > 0 && changes.get(i - 1).operation() == ChangeBatch.Operation.BEFORE;
      Tuple formerKey = moved ? changes.get(i - 1).tuple() : tuple;
      Version earlier = latest.remove(key(formerKey));
      Tuple known = tuple.copy();
      if (earlier != null) {
        known.fillFrom(earlier.known);
      }
      Version version = new Version(tuple, known, earlier == null ? formerKey : earlier.stored);
      latest.put(key(tuple), version);
      versions.add(version);
    }
    return versions;
  }

  /**
   * Passes each version whose row the lake has, with a tuple that has the missing columns too. The
   * receiver must have every change before these versions, and none of theirs.
   */
  void complete(List<Version> versions, List<Integer> missing, BiConsumer<Version, Tuple> action) {
    if (!(receiver instanceof StoredValues lake)) {
      return;
    }
    BatchSink keys = new BatchSink(projection, new Lookup(lake, versions, missing, action));
    try {
      versions.forEach(version -> keys.row(ChangeBatch.Operation.DELETE, version.stored));
      keys.flush();
    } finally {
      keys.close();
    }
  }

  private List<@Nullable String> key(Tuple tuple) {
    return Arrays.stream(keyColumns).<@Nullable String>mapToObj(tuple::text).toList();
  }

  /** Takes the versions' keys, batch by batch, and looks their rows up. */
  private final class Lookup implements Subscription.Receiver {
    private final StoredValues lake;
    private final List<Version> versions;
    private final List<Projection.Output> outputs;
    private final BiConsumer<Version, Tuple> action;
    private int done;

    Lookup(
        StoredValues lake,
        List<Version> versions,
        List<Integer> missing,
        BiConsumer<Version, Tuple> action) {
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
    public void truncate(Origin origin) {
      throw new IllegalStateException("A lookup has only keys");
    }

    private void found(int keyRow, List<FieldVector> vectors, int row) {
      Version version = versions.get(done + keyRow);
      Tuple whole = version.known.copy();
      for (int i = 0; i < outputs.size(); i++) {
        int number = outputs.get(i).column().id();
        String text =
            StoredText.of(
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
