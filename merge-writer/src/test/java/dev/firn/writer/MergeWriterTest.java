package dev.firn.writer;

import static dev.firn.writer.fixtures.TableFixture.NOTES;
import static dev.firn.writer.fixtures.TableFixture.keyedByFirst;
import static dev.firn.writer.fixtures.TestChange.ABSENT;
import static dev.firn.writer.fixtures.TestChange.before;
import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static dev.firn.writer.fixtures.TestChange.update;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.TableSpec.MergeRule;
import dev.firn.writer.table.BulkLoad;
import java.nio.file.Path;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class MergeWriterTest {
  private static final TableSpec KEYED = keyedByFirst(NOTES);

  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void copiesThenInsertsUpdatesAndDeletes(int version) {
    try (TableFixture lake = new TableFixture(folder, NOTES, version)) {
      lake.copy(KEYED, List.of(row(2L, "b", "two"), row(1L, "a", "one"), row(3L, "c", null)));
      assertThat(lake.table().currentSnapshot().summary()).containsEntry("firn.kind", "copy");
      lake.assertRows(row(1L, "a", "one"), row(2L, "b", "two"), row(3L, "c", null));

      try (MergeWriter writer = lake.writer(KEYED)) {
        lake.commit(writer, update(1L, "A", ABSENT), insert(4L, "d", "four"));
        lake.commit(
            writer, delete(3L), before(4L), update(5L, ABSENT, new TestChange.Rescued(null, "x")));
        assertThat(writer.position()).contains("3");
        assertThat(writer.snapshotId()).hasValue(lake.table().currentSnapshot().snapshotId());
      }
      lake.assertRows(
          row(1L, "A", "one"),
          row(2L, "b", "two"),
          row(5L, "d", new TestChange.Rescued(null, "x")));
      assertThat(MergeWriter.rescuedFields(lake.table())).containsExactly(3);
    }
  }

  @Test
  void aDigestTellsWhetherTheTableWithItsOpenCommitHasSomeRows() {
    try (TableFixture lake = new TableFixture(folder, NOTES, 3);
        MergeWriter writer = lake.writer(KEYED)) {
      lake.commit(writer, insert(1L, "a", "x"), insert(2L, "b", "x"), insert(3L, "c", "x"));
      OtherEngine.compact(lake.table());
      assertThat(holds(writer, insert(3L, "c"), insert(1L, "a"), insert(2L, "b"))).isTrue();

      TestChange rescued = insert(2L, new TestChange.Rescued(null, "B"));
      TableFixture.apply(writer, delete(3L), rescued);
      assertThat(holds(writer, insert(1L, "a", "another body"), rescued)).isTrue();
      assertThat(holds(writer, insert(1L, "a"), insert(2L, null))).isFalse();
      assertThat(holds(writer, insert(1L, "A"), rescued)).isFalse();
      assertThat(holds(writer, rescued)).isFalse();
    }
  }

  @Test
  void deleteWhereStartsAgainIfACompactionTakesItsFilesAway() {
    try (TableFixture lake = new TableFixture(folder, NOTES, 3);
        MergeWriter writer = lake.writer(TableSpec.of(lake.table(), List.of()), 1)) {
      for (int file = 0; file < 3; file++) {
        lake.commit(writer, insert(1L, null, "same"), insert(2L, "kept", "same"));
      }
      AtomicInteger batches = new AtomicInteger();
      writer.deleteWhere(
          List.of(2),
          vectors -> {
            if (batches.incrementAndGet() == 1) {
              OtherEngine.compact(lake.table());
            }
            return vectors.get(0)::isNull;
          });
      lake.commit(writer);
      lake.assertHolds(Collections.nCopies(3, row(2L, "kept", "same")));
    }
  }

  @Test
  void aRowRevivedAndDeletedInOneCommitKeepsNothingOfItsFormerLife() {
    Schema schema =
        new Schema(
            NOTES.findField(1),
            NOTES.findField(2),
            optional(3, TableSpec.DELETED, Types.BooleanType.get()));
    TableSpec spec =
        new TableSpec(schema, List.of(1), List.of(), EnumSet.allOf(MergeRule.class), Map.of());
    try (TableFixture lake = new TableFixture(folder, schema, 3)) {
      lake.commit(spec, insert(1L, "former"), delete(1L));
      lake.commit(spec, delete(1L));
      lake.assertRows(row(1L, "former", true));
      lake.commit(spec, insert(1L, null), delete(1L));
      lake.assertRows(row(1L, null, true));
    }
  }

  @Test
  void manyThreadsFillOneLoad() throws Exception {
    List<List<Object>> rows =
        LongStream.range(0, 4000)
            .mapToObj(
                id -> row(id, id % 1500 == 700 ? new TestChange.Rescued(null, "x") : "t", "b"))
            .toList();
    ExecutorService threads = Executors.newFixedThreadPool(4);
    try (TableFixture lake = new TableFixture(folder, NOTES, 3);
        MergeWriter writer = lake.writer(KEYED);
        BulkLoad load = writer.newLoad()) {
      List<Callable<Object>> parts =
          IntStream.range(0, 4)
              .mapToObj(i -> rows.subList(i * 1000, i * 1000 + 1000))
              .map(share -> Executors.callable(() -> writePart(writer, load, share)))
              .toList();
      for (Future<Object> part : threads.invokeAll(parts)) {
        part.get();
      }
      writer.replaceWith(load);
      lake.commit(writer);
      lake.assertHolds(rows);
    } finally {
      threads.shutdown();
    }
  }

  private static void writePart(MergeWriter writer, BulkLoad load, List<List<Object>> rows) {
    try (BulkLoad.Part part = load.newPart()) {
      for (int from = 0; from < rows.size(); from += 100) {
        List<TestChange> inserts =
            rows.stream()
                .skip(from)
                .limit(100)
                .map(r -> new TestChange(Operation.INSERT, r))
                .toList();
        try (ChangeBatch batch = TestChange.batch(writer, inserts)) {
          part.write(batch);
        }
      }
      part.finish();
    }
  }

  private static boolean holds(MergeWriter writer, TestChange... rows) {
    RowDigest digest = writer.newDigest(List.of(2));
    try (ChangeBatch batch = TestChange.batch(writer, List.of(rows))) {
      digest.add(batch);
    }
    return writer.matchesDigest(digest);
  }
}
