package dev.firn.engine.plan;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.Projection;
import dev.firn.source.table.SourceColumn;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.apache.iceberg.Table;

/**
 * Looks in a table's batches for numbers that have outgrown a column whose type Firn chose. From
 * the first one on, no batch may be written. It goes on looking, so that one new type will do for
 * all of them. Thread-safe.
 */
public final class NumberOverflowDetector {
  private final Projection projection;
  private final Map<Integer, Projection.Output> byBatchColumn = new HashMap<>();
  private final Map<SourceColumn, RequiredDigits> needed = new LinkedHashMap<>();
  private volatile boolean outgrown;
  private boolean unsaved;
  private boolean storedNewDigits;

  public NumberOverflowDetector(TableMapping mapping, TableRule rule) {
    this.projection = mapping.projection();
    new NumberColumnTypes(mapping.source(), rule, Map.of())
        .widenableOutputs(projection)
        .forEach(output -> byBatchColumn.put(output.batchColumn(), output));
  }

  /** Whether the numbers of this batch, and of all before it, fit their columns. */
  public boolean fits(ChangeBatch batch) {
    for (ChangeBatch.RescuedNumber number : batch.rescuedNumbers()) {
      Projection.Output output = byBatchColumn.get(number.column());
      if (output != null) {
        RequiredDigits digits =
            RescuedNumbers.digitsBeyond(
                RescuedNumbers.parse(number.text(), output.type()), output.type());
        if (!digits.equals(RequiredDigits.NONE)) {
          add(output.column(), number.floating() ? digits : digits.withoutDoubles());
        }
      }
    }
    return !outgrown;
  }

  public boolean isOutgrown() {
    return outgrown;
  }

  /** The names of the outgrown columns, for a message. */
  public synchronized String outgrownColumnNames() {
    return needed.keySet().stream().map(SourceColumn::name).collect(Collectors.joining(", "));
  }

  /** The columns to read from rows that are only scanned for their digits. */
  public Projection numbersAndKey() {
    List<Integer> key = projection.table().key();
    return new Projection(
        projection.table(),
        projection.outputs().stream()
            .filter(
                output ->
                    byBatchColumn.containsKey(output.batchColumn())
                        || key.contains(output.column().id()))
            .toList());
  }

  /**
   * Stores the required digits in the table, for the next plan. Returns whether this or an earlier
   * call has raised them.
   *
   * @param table loads a separate table object, as a writer may be using another
   */
  public synchronized boolean storeDigits(Supplier<Table> table) {
    if (unsaved) {
      storedNewDigits |= NumberColumnTypes.storeDigits(table.get(), projection.table(), needed);
      unsaved = false;
    }
    return storedNewDigits;
  }

  private synchronized void add(SourceColumn column, RequiredDigits digits) {
    RequiredDigits before = needed.getOrDefault(column, RequiredDigits.NONE);
    needed.put(column, before.union(digits));
    unsaved |= !before.equals(before.union(digits));
    outgrown = true;
  }
}
