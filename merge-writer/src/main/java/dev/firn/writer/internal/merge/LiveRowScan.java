package dev.firn.writer.internal.merge;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.columnar.parquet.MultiFileReader;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.WriteLayout;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.IntPredicate;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.vector.FieldVector;
import org.apache.iceberg.types.Types.NestedField;

/**
 * A pass over the key and some more columns of every row that is not deleted, softly or otherwise.
 */
public final class LiveRowScan {
  private final MergeContext work;
  private final List<Integer> fieldIds;

  public LiveRowScan(MergeContext work, List<Integer> fieldIds) {
    this.work = work;
    this.fieldIds = fieldIds;
  }

  /**
   * Passes the rows as they are now, even if the receiver changes the table. It gets a vector per
   * field of the layout, of which only those asked for mean anything, and the indexes of the live
   * rows.
   */
  public void forEach(BiConsumer<List<FieldVector>, int[]> receiver) {
    WriteLayout layout = work.layout();
    int deleted = layout.deletedColumn();
    List<Integer> columns =
        IntStream.concat(
                Arrays.stream(layout.keyColumnsAnd(fieldIds)),
                IntStream.of(deleted, layout.rescuedColumn()))
            .filter(column -> column >= 0)
            .boxed()
            .toList();
    List<NestedField> fields = columns.stream().map(layout.fields()::get).toList();
    List<MultiFileReader.Selection> files =
        Overlap.map(
            work.files().live(),
            file -> new MultiFileReader.Selection(file.file(), fields, work.liveRows(file)));
    MultiFileReader.readOnce(
        work.io(),
        files,
        file -> file,
        (file, parquet) ->
            parquet.read(
                fields,
                file.rows(),
                work.allocator(),
                (read, positions, count) -> {
                  List<FieldVector> vectors =
                      IntStream.range(0, layout.fields().size())
                          .mapToObj(column -> read.get(Math.max(0, columns.indexOf(column))))
                          .toList();
                  IntPredicate present =
                      row -> deleted < 0 || !VectorValues.isTrue(vectors.get(deleted), row);
                  receiver.accept(vectors, IntStream.range(0, count).filter(present).toArray());
                }));
  }

  /** Passes a delete for each row that the test picks. */
  public void delete(
      Function<List<FieldVector>, IntPredicate> test,
      Supplier<ChangeBatch> batches,
      Consumer<ChangeBatch> receiver) {
    WriteLayout layout = work.layout();
    forEach(
        (vectors, rows) -> {
          FieldVector rescued = vectors.get(layout.rescuedColumn());
          Stream<FieldVector> tested = fieldIds.stream().map(id -> vectors.get(layout.column(id)));
          IntPredicate picked = test.apply(Stream.concat(tested, Stream.of(rescued)).toList());
          int[] matching = Arrays.stream(rows).filter(picked).toArray();
          if (matching.length > 0) {
            receiver.accept(deletes(vectors, matching, batches.get()));
          }
        });
  }

  private ChangeBatch deletes(List<FieldVector> vectors, int[] rows, ChangeBatch batch) {
    WriteLayout layout = work.layout();
    int[] key = layout.keyColumns();
    FieldVector rescued = vectors.get(layout.rescuedColumn());
    try {
      for (int row : rows) {

        for (int column : key) {
          VectorValues.copy(vectors.get(column), row, batch.vector(column), batch.size());
          String text = VectorValues.rescuedText(rescued, row, layout.fields().get(column).name());
          if (text != null) {
            batch.rescue(column, text);
          }
        }
        batch.endRow(Operation.DELETE);
      }
    } catch (RuntimeException e) {
      batch.close();
      throw e;
    }
    return batch;
  }
}
