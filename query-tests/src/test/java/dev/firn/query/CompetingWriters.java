package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.WriterSettings;
import dev.firn.writer.table.BulkLoad;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;

/** Two instances of one pipeline, which write to a new table of numbers. */
final class CompetingWriters implements AutoCloseable {
  static final Schema SCHEMA = new Schema(NestedField.required(1, "id", Types.IntegerType.get()));

  private final BufferAllocator allocator = new RootAllocator();
  private final PostgresPipeline pipeline;
  private final FaultyLake faults;
  private final String name;

  CompetingWriters(PostgresPipeline pipeline, FaultyLake faults, String name, int formatVersion) {
    this.pipeline = pipeline;
    this.faults = faults;
    this.name = name;
    pipeline
        .lake()
        .open()
        .catalog()
        .buildTable(TableIdentifier.of("public", name), SCHEMA)
        .withProperty(TableProperties.FORMAT_VERSION, Integer.toString(formatVersion))
        .create();
  }

  static void insert(MergeWriter writer, String position, int id) {
    writer.apply(row(writer, id));
    writer.commit(new CommitInfo(CommitInfo.Kind.CHANGES, position, ""));
  }

  static void stage(MergeWriter writer, int id) {
    try (BulkLoad load = writer.newLoad()) {
      try (BulkLoad.Part part = load.newPart();
          ChangeBatch batch = row(writer, id)) {
        part.write(batch);
        part.finish();
      }
      writer.stage(load, new CommitInfo(CommitInfo.Kind.COPY, "1", "staged"));
    }
  }

  /** Writes with no competitor. */
  void writeAlone(Consumer<MergeWriter> work) {
    write(pipeline.lake().table(name), "rival", work);
  }

  /**
   * Lets the rival commit just before the late writer does, and asserts that the late writer fails.
   */
  void assertLosesRace(Consumer<MergeWriter> late, Consumer<MergeWriter> rival) {
    AtomicBoolean raced = new AtomicBoolean();
    faults.onCommit(
        (table, commit) -> {
          if (!raced.getAndSet(true)) {
            writeAlone(rival);
          }
          commit.run();
        });
    assertThatThrownBy(() -> write(faults.table(name), "late", late))
        .as("the late writer of " + name)
        .isInstanceOf(FirnException.OutsideFailure.class);
    assertThat(raced).isTrue();
  }

  @Override
  public void close() {
    allocator.close();
  }

  private void write(Table table, String cache, Consumer<MergeWriter> work) {
    WriterSettings settings = new WriterSettings("shop", pipeline.cache().resolve(cache), 1 << 20);
    try (MergeWriter writer =
        MergeWriter.open(table, TableSpec.of(table, List.of(1)), settings, allocator)) {
      work.accept(writer);
    }
  }

  private static ChangeBatch row(MergeWriter writer, int id) {
    ChangeBatch batch = writer.newBatch();
    VectorValues.set(batch.vector(0), 0, id);
    batch.endRow(ChangeBatch.Operation.INSERT);
    return batch;
  }
}
