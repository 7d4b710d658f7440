package dev.firn.engine.simulation;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.engine.simulation.ModelDatabase.Row;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.table.Projection;
import dev.firn.source.table.RowCondition;
import dev.firn.source.table.SourceTable;
import java.util.Comparator;
import java.util.List;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** The model database at one position. A condition is a list of ids, separated by commas. */
final class FaultySnapshot implements SourceSnapshot {
  private static final int BATCH_ROWS = 4;

  private final ModelDatabase database;
  private final FaultySource source;
  private final int position;
  private volatile boolean closed;

  FaultySnapshot(ModelDatabase database, FaultySource source, int position) {
    this.database = database;
    this.source = source;
    this.position = position;
  }

  @Override
  public SourcePosition position() {
    return new SourcePosition(Integer.toString(position));
  }

  @Override
  public List<RowCondition> split(SourceTable table, int wanted) {
    int ranges = ((ModelTable) table).ranges();
    return IntStream.range(0, ranges)
        .mapToObj(
            range ->
                IntStream.range(0, ModelDatabase.KEYS)
                    .filter(id -> id * ranges / ModelDatabase.KEYS == range)
                    .mapToObj(Integer::toString)
                    .collect(Collectors.joining(",")))
        .map(RowCondition::new)
        .toList();
  }

  @Override
  public long estimateRows(SourceTable table) {
    return source.read(() -> database.rows(table.identity(), position)).size();
  }

  @Override
  public void read(
      Projection projection,
      RowCondition condition,
      Supplier<ChangeBatch> first,
      UnaryOperator<ChangeBatch> receiver) {
    String table = projection.table().identity();
    List<String> ids = List.of(condition.text().split(",", -1));
    List<Row> rows =
        source.read(() -> database.rows(table, position)).stream()
            .filter(
                row ->
                    condition.equals(RowCondition.ALL_ROWS)
                        || ids.contains(Long.toString(row.id())))
            .sorted(Comparator.comparingLong(Row::id))
            .toList();
    ChangeBatch batch = first.get();
    try {
      for (int i = 0; i < rows.size(); i++) {
        rows.get(i).addTo(batch, projection, true);
        batch.endRow(ChangeBatch.Operation.INSERT);
        if (batch.size() == BATCH_ROWS || i == rows.size() - 1) {
          batch = receiver.apply(batch);
        }
      }
      source.run(FaultPoint.COPY_RANGE, table + " " + condition, this::requireOpen);
      database.trouble().requireCopyable(projection.table().name());
    } finally {
      batch.close();
    }
  }

  @Override
  public void close() {
    closed = true;
  }

  private void requireOpen() {
    if (closed) {
      throw new IllegalStateException("The snapshot has ended");
    }
  }
}
