package dev.firn.writer.history;

import static dev.firn.writer.fixtures.TableFixture.NOTES;
import static dev.firn.writer.fixtures.TestChange.ABSENT;
import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static dev.firn.writer.fixtures.TestChange.update;
import static dev.firn.writer.history.HistoryFixture.START;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.columnar.batch.JsonPatch;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.history.HistoryFixture.Transaction;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class HistoryTableTest {
  private static final TableSpec SPEC = TableFixture.keyedByFirst(NOTES);
  private static final NestedField ID = required(1, "id", Types.LongType.get());

  @TempDir Path folder;

  @Test
  void aCopyGivesOnlyItsDifferencesAndSaysThatTheirTimesAreNotExact() {
    try (HistoryFixture lake = new HistoryFixture(folder, NOTES, 3)) {
      lake.stream(
          SPEC, new Transaction(10, insert(1L, "a", ""), insert(2L, "a", ""), insert(3L, "a", "")));
      lake.copy(SPEC, START + 20, List.of(row(1L, "a", ""), row(2L, "b", ""), row(4L, "b", "")));
      lake.stream(
          SPEC,
          new Transaction(30, delete(4L)),
          new Transaction(5_000_000, update(1L, "c", ABSENT)),
          new Transaction(40, update(1L, "late", ABSENT)));

      assertThat(lake.select("id", "title"))
          .containsExactlyInAnyOrder(
              "1|a 10-5000000",
              "1|c 5000000-~5000001",
              "1|late ~5000001-",
              "2|a 10-~20",
              "2|b ~20-",
              "3|a 10-~20",
              "4|b ~20-30");
    }
  }

  @Test
  void anOvertakenInstanceLeavesTheVersionsThatItsSuccessorHasCommitted() {
    try (HistoryFixture lake = new HistoryFixture(folder, NOTES, 3)) {
      lake.stream(SPEC, new Transaction(10, insert(1L, "a", "")));
      Table loadedEarlier = lake.table.table();
      lake.stream(
          SPEC, new Transaction(20, update(1L, "b", "")), new Transaction(30, update(1L, "c", "")));

      assertThatThrownBy(() -> lake.open(loadedEarlier).catchUp(() -> {}))
          .isInstanceOf(FirnException.OutsideFailure.class)
          .hasMessageContaining("Another instance");

      assertThat(lake.select("id", "title"))
          .containsExactlyInAnyOrder("1|a 10-20", "1|b 20-30", "1|c 30-");
    }
  }

  @Test
  void eachVersionOfADocumentHasThePatchesUpToIt() {
    try (HistoryFixture lake = new HistoryFixture(folder, NOTES, 3)) {
      lake.stream(SPEC, new Transaction(1, insert(1L, "", "{}"), insert(2L, "", "{}")));
      lake.stream(
          SPEC,
          new Transaction(2, patch(1, "a"), patch(2, "z")),
          new Transaction(3, update(1L, "t", ABSENT)),
          new Transaction(4, patch(1, "b"), patch(1, "c")),
          new Transaction(5, patch(1, "d"), delete(2L)));

      assertThat(lake.select("id", "body").stream().map(line -> line.replace("\"", "")))
          .containsExactlyInAnyOrder(
              "1|{} 1-2",
              "1|{a:1} 2-3",
              "1|{a:1} 3-4",
              "1|{a:1,b:1,c:1} 4-5",
              "1|{a:1,b:1,c:1,d:1} 5-",
              "2|{} 1-2",
              "2|{z:1} 2-5");
    }
  }

  @Test
  void manyVersionsOfALargeValueNeedLittleMemory() {
    try (HistoryFixture lake = new HistoryFixture(folder, NOTES, 3)) {
      lake.stream(SPEC, new Transaction(0, insert(1L, "", "x".repeat(1 << 20))));
      List<Transaction> updates = new ArrayList<>();
      for (int time = 1; time <= 130; time++) {
        updates.add(new Transaction(time, update(1L, "t" + time, ABSENT)));
      }
      lake.stream(SPEC, HistoryFixture.Kill.NEVER, updates);

      assertThat(lake.history().currentSnapshot().summary()).containsEntry("total-records", "131");
      assertThat(lake.table.allocator().getPeakMemoryAllocation()).isLessThan(100L << 20);
    }
  }

  @Test
  void aSmallChangeOrRepairReadsLittleOfALargeHistory() {
    try (HistoryFixture lake = new HistoryFixture(folder, NOTES, 3)) {
      Random random = new Random(1);
      for (int copy = 0; copy < 2; copy++) {
        lake.copy(
            SPEC,
            START + copy,
            LongStream.range(0, 30_000)
                .mapToObj(id -> row(id, "t", Long.toHexString(random.nextLong()).repeat(2)))
                .toList());
        lake.catchUp();
      }
      long size =
          Long.parseLong(lake.history().currentSnapshot().summary().get("total-files-size"));
      long before = lake.table.io().dataBytesRead();

      lake.stream(SPEC, new Transaction(10, update(7L, "new", ABSENT)));
      lake.table.commit(SPEC, update(20_000L, "repaired", ABSENT), delete(20_001L));
      lake.catchUp();

      assertThat(lake.table.io().dataBytesRead() - before).isLessThan(size / 5);
      assertThat(lake.select("id", "title"))
          .hasSize(60_002)
          .contains("7|new 10-", "20000|t ~1-~11", "20000|repaired ~11-", "20001|t ~1-~11");
    }
  }

  @Test
  void aRowThatTheLogAddsAndARereadRemovesInOneCommitHasItsEnd() {
    try (HistoryFixture lake = new HistoryFixture(folder, NOTES, 3)) {
      lake.copy(SPEC, START, LongStream.range(0, 20).mapToObj(id -> row(id, "t", "")).toList());
      lake.catchUp();
      try (MergeWriter writer = lake.table.writer(SPEC);
          HistoryWriter history = lake.open().openWriter(SPEC, () -> {})) {
        lake.apply(new Transaction(5, insert(50L, "", ""), insert(51L, "", "")), writer, history);
        TableFixture.apply(writer, delete(50L));
        HistoryWriter.Commits commits =
            history
                .nextCommit(writer, new CommitInfo(CommitInfo.Kind.CHANGES, "9", ""), false)
                .orElseThrow();
        history.writer().commit(commits.history());
        writer.commit(commits.table());
        history.catchUp(writer, lake.table.table());
      }

      assertThat(lake.select("id")).hasSize(22).contains("50 5-~6", "51 5-");
    }
  }

  @Test
  void aRetypedColumnKeepsItsValuesOrElseAColumnOfItsOwn() {
    Schema before =
        new Schema(
            ID,
            optional(2, "fits", Types.DecimalType.of(5, 2)),
            optional(3, "large", Types.LongType.get()),
            optional(4, "_valid_from", Types.StringType.get()));
    Schema after =
        new Schema(
            ID,
            optional(15, "fits", Types.DecimalType.of(9, 4)),
            optional(16, "large", Types.IntegerType.get()),
            optional(4, "_valid_from", Types.StringType.get()));
    try (HistoryFixture lake = new HistoryFixture(folder, before, 3)) {
      lake.stream(
          TableFixture.keyedByFirst(before),
          new Transaction(1, insert(1L, new TestChange.Rescued(null, "NaN"), 1L << 40, "own")),
          new Transaction(2, update(1L, new BigDecimal("1.50"), 5L, ABSENT)));
      lake.copy(
          TableFixture.keyedByFirst(after),
          START + 3,
          List.of(row(1L, new BigDecimal("1.5000"), 5, "own")));
      lake.catchUp();

      assertThat(lake.select("fits", "large", "large_2", "_valid_from_2", "_rescued"))
          .containsExactlyInAnyOrder(
              "null|null|1099511627776|own|{fits=NaN} 1-2",
              "1.5000|null|5|own|null 2-~3",
              "1.5000|5|null|own|null ~3-");
    }
  }

  @Test
  void aMaskedColumnDoesNotTakeOverTheRescuedValuesOfItsName() {
    Schema before = new Schema(ID, optional(2, "phones", Types.LongType.get()));
    TableSpec masked =
        TableFixture.keyedByFirst(new Schema(ID, optional(15, "phones", Types.StringType.get())));
    try (HistoryFixture lake = new HistoryFixture(folder, before, 3)) {
      lake.stream(
          TableFixture.keyedByFirst(before),
          new Transaction(1, insert(1L, new TestChange.Rescued(null, "secret"))));
      lake.copy(masked, START + 2, List.of(row(1L, "mask")));
      lake.table.table().updateProperties().set(TableSpec.PURGE_PENDING, "1").commit();
      lake.catchUp();

      assertThat(lake.select("phones", "_rescued"))
          .containsExactlyInAnyOrder("null|null 1-~2", "mask|null ~2-");
    }
  }

  @Test
  void aComparisonDoesNotTakeATimeFarAheadFromTheTable() {
    try (HistoryFixture lake = new HistoryFixture(folder, NOTES, 3)) {
      lake.copy(SPEC, START, List.of(row(1L, "a", "")));
      lake.copy(SPEC, START * 10, List.of(row(1L, "b", "")));
      lake.stream(SPEC, new Transaction(10, update(1L, "c", ABSENT)));

      assertThat(lake.select("title")).containsExactlyInAnyOrder("b ~0-10", "c 10-");
    }
  }

  @Test
  void aHistoryFollowsItsTableToTheFormatThatHasDefaults() {
    Schema before = new Schema(ID);
    NestedField added =
        NestedField.from(optional(15, "n", Types.LongType.get()))
            .withInitialDefault(Expressions.lit(7L))
            .build();
    try (HistoryFixture lake = new HistoryFixture(folder, before, 2)) {
      lake.stream(TableFixture.keyedByFirst(before), new Transaction(1, insert(1L), insert(2L)));
      lake.table.table().updateProperties().set("format-version", "3").commit();
      lake.stream(TableFixture.keyedByFirst(new Schema(ID, added)), new Transaction(2, delete(2L)));

      assertThat(lake.select("id", "n")).containsExactlyInAnyOrder("1|7 1-", "2|7 1-2");
    }
  }

  @Test
  void aCommitIsTakenBackAlsoAfterOldVersionsWereRemoved() {
    try (HistoryFixture lake = new HistoryFixture(folder, NOTES, 3)) {
      lake.stream(SPEC, new Transaction(10, insert(1L, "a", "")));
      Transaction lost = new Transaction(20, update(1L, "b", ABSENT));
      lake.stream(SPEC, HistoryFixture.Kill.BETWEEN_COMMITS, List.of(lost));
      lake.history().newDelete().deleteFromRowFilter(Expressions.notNull("_valid_to")).commit();
      lake.stream(SPEC, lost);

      assertThat(lake.select("title")).containsExactlyInAnyOrder("a ~11-20", "b 20-");
    }
  }

  @Test
  void whatAnotherEngineRemovesOfTheCurrentVersionsComesBack() {
    try (HistoryFixture lake = new HistoryFixture(folder, NOTES, 3)) {
      lake.stream(SPEC, new Transaction(10, insert(1L, "a", "")));
      lake.history().newDelete().deleteFromRowFilter(Expressions.alwaysTrue()).commit();
      lake.stream(SPEC, new Transaction(20, update(1L, "b", ABSENT)));

      assertThat(lake.select("title")).containsExactlyInAnyOrder("a ~11-20", "b 20-");
    }
  }

  private static TestChange patch(long id, String field) {
    return update(id, ABSENT, new TestChange.Patched(JsonPatch.set(List.of(field), "1")));
  }
}
