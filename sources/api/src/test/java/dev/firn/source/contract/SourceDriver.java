package dev.firn.source.contract;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.source.ChangeStream;
import dev.firn.source.ChangeStream.ReadState;
import dev.firn.source.Source;
import dev.firn.source.SourceContext;
import dev.firn.source.SourceMonitor;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceSettings;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.SourceState;
import dev.firn.source.TableSubscription;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.ability.SupportsTableCapture;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.Projection;
import dev.firn.source.table.RowCondition;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableFingerprint;
import dev.firn.source.table.TableName;
import dev.firn.source.testing.SingleTableReceiver;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;

/**
 * Calls a source in the order in which the engine does, for one table. In place of a lake it keeps
 * the rows and changes that the batches held.
 */
final class SourceDriver extends SingleTableReceiver {
  private static final Duration POLL = Duration.ofMillis(100);

  /** What a lake would hold after a commit. */
  record Commit(SourceState state, Map<Long, Item> rows, List<ItemChange> changes) {}

  private final SourceContext context;
  private final TableName name;
  private final String keyColumn;

  private Source source;
  private Map<Long, Item> rows = new TreeMap<>();
  private List<ItemChange> changes = new ArrayList<>();
  private int rescuedValues;

  SourceDriver(
      String pipeline,
      SourceSettings settings,
      TableRule rule,
      TableName name,
      String keyColumn,
      Path folder) {
    settings.validateRule(rule);
    this.context =
        new SourceContext(
            pipeline,
            settings,
            List.of(rule),
            folder,
            folder,
            Long.MAX_VALUE,
            3,
            () -> state,
            SourceMonitor.NONE);
    this.name = name;
    this.keyColumn = keyColumn;
  }

  Source source() {
    return source;
  }

  Map<Long, Item> rows() {
    return rows;
  }

  /** The changes that streams have delivered. */
  List<ItemChange> changes() {
    return changes;
  }

  int rescuedValues() {
    return rescuedValues;
  }

  SourcePosition position() {
    return state.position().orElseThrow();
  }

  Source connect() {
    return context.source().connect(context);
  }

  /** Starts as a new process would, with nothing but what was committed. */
  Optional<Source.LogState> restart() {
    if (source != null) {
      source.close();
    }
    source = connect();
    source.lock();
    return source.logState();
  }

  Commit lastCommit() {
    return new Commit(state, Map.copyOf(rows), List.copyOf(changes));
  }

  void restartFrom(Commit commit) {
    state = commit.state;
    rows = new TreeMap<>(commit.rows);
    changes = new ArrayList<>(commit.changes);
    restart();
  }

  /** Starts the log, and copies the table after running an action while the snapshot is open. */
  void restartLog(Runnable meanwhile) {
    Optional<SourceTable> table = capture();
    try (SourceSnapshot snapshot = source.restartLog()) {
      meanwhile.run();
      copy(table, snapshot);
    }
  }

  void catchUp() {
    streamTo(source.currentPosition(), () -> {});
  }

  /** Streams up to a position, and commits and runs an action after every transaction. */
  void streamTo(SourcePosition limit, Runnable afterCommit) {
    Instant deadline = Instant.now().plus(TIMEOUT);
    ReadState reached = null;
    while (reached != ReadState.AT_LIMIT) {
      Optional<SourceTable> table = capture();
      if (table.isPresent() && needsCopy(table.get())) {
        try (SourceSnapshot snapshot = source.openSnapshot()) {
          copy(table, snapshot);
        }
      }
      List<TableSubscription> subscriptions = table.map(this::subscribe).stream().toList();
      try (ChangeStream stream = source.openStream(position(), subscriptions)) {
        stream.stopAt(limit);
        do {
          assertThat(Instant.now()).as("the time by which %s is reached", limit).isBefore(deadline);
          reached = stream.advance(POLL);
          if (reached != ReadState.INSIDE_TRANSACTION) {
            stream.flush();
            assertThat(source.isAtOrAfter(stream.position(), position())).isTrue();
            checkpoint(source, table, stream.position());
            afterCommit.run();
          }
        } while (reached != ReadState.AT_LIMIT && reached != ReadState.BEFORE_SCHEMA_CHANGE);
      }
    }
  }

  /** The table, unless the source learns it from events and has met none yet. */
  private Optional<SourceTable> capture() {
    List<SourceTable> tables = source.describeTables(name::equals);
    if (source instanceof SupportsTableCapture capture && capture.setCapturedTables(tables)) {
      tables = source.describeTables(name::equals);
    }
    return tables.stream().findFirst();
  }

  private boolean needsCopy(SourceTable table) {
    TableFingerprint stored = state.fingerprints().get(name);
    return stored != null && table.diffSince(stored).recopyReason().isPresent();
  }

  private void copy(Optional<SourceTable> table, SourceSnapshot snapshot) {
    if (!(source instanceof SupportsReplay)) {
      project(table.orElseThrow());
      rows.clear();
      for (RowCondition range : snapshot.split(table.get(), 3)) {
        snapshot.read(
            projection,
            range,
            this::newBatch,
            batch -> {
              for (int row = 0; row < batch.size(); row++) {
                Item item = item(batch, row);
                assertThat(batch.operation(row)).isEqualTo(Operation.INSERT);
                assertThat(rows.put(item.id(), item)).as("a row that was copied before").isNull();
              }
              batch.clear();
              return batch;
            });
      }
    }
    checkpoint(source, table, snapshot.position());
  }

  private TableSubscription subscribe(SourceTable table) {
    project(table);
    TableFingerprint stored = state.fingerprints().getOrDefault(name, TableFingerprint.NONE);
    return new TableSubscription(projection, position(), stored, Optional.empty(), this);
  }

  private void project(SourceTable table) {
    List<Projection.Output> outputs = new ArrayList<>();
    for (SourceColumn column : table.columns()) {
      TableRule.ColumnRule rule = context.tables().get(0).column(column.name());
      Type type =
          rule.mask() != null
              ? Types.StringType.get()
              : Objects.requireNonNullElse(rule.type(), column.type());
      outputs.add(new Projection.Output(column, type, rule.mask(), outputs.size()));
    }
    projection = new Projection(table, outputs);
  }

  /** No key changes, so an update's old key says nothing. A tombstone may repeat a delete. */
  @Override
  public void accept(ChangeBatch batch) {
    try (batch) {
      assertThat(batch.lastOrigin()).as("the transaction of a change").isPresent();
      for (int row = 0; row < batch.size(); row++) {
        Item item = item(batch, row);
        if (!batch.operation(row).removes()) {
          changes.add(new ItemChange(rows.put(item.id(), item), item));
        } else if (batch.operation(row) == Operation.DELETE && rows.containsKey(item.id())) {
          changes.add(new ItemChange(rows.remove(item.id()), null));
        }
      }
    }
  }

  /** A rescued value is read from its text, and an absent one from the row that it updates. */
  private Item item(ChangeBatch batch, int row) {
    List<FieldVector> vectors = batch.sealedVectors();
    Map<?, ?> rescued = (Map<?, ?>) VectorValues.get(vectors.get(vectors.size() - 1), row);
    Map<String, Object> values = new HashMap<>();
    for (Projection.Output output : projection.outputs()) {
      int column = output.batchColumn();
      if (rescued != null && rescued.containsKey("c" + column)) {
        rescuedValues++;
        values.put(output.column().name(), rescued.get("c" + column));
      } else if (!batch.isAbsent(column, row)) {
        values.put(output.column().name(), VectorValues.get(vectors.get(column), row));
      }
    }
    long id = Long.parseLong(values.get(keyColumn).toString());
    Item old = rows.getOrDefault(id, new Item(id, null, 0, null));
    return new Item(
        id,
        (String) values.getOrDefault("name", old.name()),
        Long.parseLong(Objects.requireNonNullElse(values.get("qty"), old.qty()).toString()),
        (String) values.getOrDefault("note", old.note()));
  }

  @Override
  public void close() {
    if (source != null) {
      source.close();
    }
    super.close();
  }
}
