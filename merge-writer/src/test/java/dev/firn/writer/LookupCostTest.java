package dev.firn.writer;

import static dev.firn.writer.fixtures.TableFixture.keyedByFirst;
import static dev.firn.writer.fixtures.TestChange.ABSENT;
import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static dev.firn.writer.fixtures.TestChange.update;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.spec.TableSpec;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What finding old rows reads from storage, and what the index keeps on disk. */
@Tag("slow")
class LookupCostTest {
  private static final int ROWS = 400_000;
  private static final Schema SCHEMA =
      new Schema(
          required(1, "id", Types.LongType.get()),
          optional(2, "small", Types.IntegerType.get()),
          optional(3, "large", Types.BinaryType.get()));
  private static final TableSpec SPEC =
      keyedByFirst(SCHEMA, Map.of(TableProperties.WRITE_TARGET_FILE_SIZE_BYTES, "4000000"));

  @TempDir Path folder;
  private TableFixture lake;

  @BeforeEach
  void createTable() {
    lake = new TableFixture(folder, SCHEMA, 3);
  }

  @AfterEach
  void closeLake() {
    lake.close();
  }

  @Test
  void aWarmLookupOpensNoDataFileEvenAfterARestart() {
    lake.commit(SPEC, inserts(0, 1000));
    try (MergeWriter writer = lake.writer(SPEC)) {
      lake.commit(writer, update(5L, 1, null), delete(6L), insert(5000L, 1, null));
      lake.commit(writer, update(5L, 2, null), insert(6L, 2, null), delete(-1L));
    }
    lake.commit(SPEC, update(5L, 3, null), delete(7L));
    assertThat(lake.io().dataFilesOpened()).isZero();
    assertThat(lake.rows(Expressions.in("id", 5L, 6L, 7L)))
        .containsExactlyInAnyOrder(row(5L, 3, null), row(6L, 2, null));
  }

  @Test
  void coldLookupsAndAbsentValuesReadOnlyTheirOwnPages() {
    Random random = new Random(1);
    List<List<Object>> rows = new ArrayList<>();
    for (long id = 0; id < ROWS; id++) {
      byte[] noise = new byte[24];
      random.nextBytes(noise);
      rows.add(row(id, (int) id % 100, ByteBuffer.wrap(noise)));
    }
    lake.copy(SPEC, rows);
    long tableBytes = size(lake.stored("data"));
    assertThat(lake.stored("data")).hasSizeGreaterThan(2);

    try (MergeWriter writer = lake.writer(SPEC)) {
      lake.commit(writer, delete(10L), delete(11L), delete(390_000L));
      assertThat(lake.io().dataBytesRead()).isPositive().isLessThan(tableBytes / 100);

      lake.io().reset();
      lake.commit(writer, update(12L, ABSENT, null));
      assertThat(lake.io().dataFilesOpened()).isOne();
      long footerAndIndexes = lake.io().dataBytesRead();
      assertThat(footerAndIndexes).isLessThan(15_000);

      lake.io().reset();
      lake.commit(writer, update(13L, -1, ABSENT));
      assertThat(lake.io().dataBytesRead() - footerAndIndexes)
          .as("one page of noise")
          .isBetween(10_000L, 25_000L);
    }
    assertThat(size(TableFixture.filesUnder(lake.cache()))).isLessThan(24L * ROWS / 8);
    assertThat(lake.rows(Expressions.in("id", 10L, 11L, 12L, 13L, 390_000L)))
        .containsExactlyInAnyOrder(row(12L, 12, null), row(13L, -1, rows.get(13).get(2)));
  }

  @Test
  void aColdLookupReadsThePageIndexOfItsOwnRowGroupAlone() {
    TableSpec spec =
        keyedByFirst(
            SCHEMA,
            Map.of(
                TableProperties.PARQUET_PAGE_ROW_LIMIT, "10",
                TableProperties.PARQUET_ROW_GROUP_SIZE_BYTES, "60000"));
    lake.copy(spec, LongStream.range(0, 40_000).mapToObj(id -> row(id, 0, null)).toList());
    assertThat(lake.stored("data")).hasSize(1);
    lake.commit(spec, delete(25_000L));
    assertThat(lake.io().dataBytesRead()).as("of 4,000 pages' indexes").isBetween(1L, 30_000L);
    assertThat(lake.rows(Expressions.in("id", 25_000L, 25_001L)))
        .containsExactly(row(25_001L, 0, null));
  }

  @Test
  void aLargeDictionaryIsReadOnlyForThePagesThatUseIt() {
    // Pages of nulls, pages of values that each come three times, and pages of unique values.
    List<List<Object>> rows = new ArrayList<>();
    for (long id = 0; id < 60_000; id++) {
      byte[] noise = new byte[24];
      new Random(id < 40_000 ? id / 3 : id).nextBytes(noise);
      rows.add(row(id, 0, id < 20_000 ? null : ByteBuffer.wrap(noise)));
    }
    TableSpec spec = keyedByFirst(SCHEMA);
    lake.copy(spec, rows);
    for (long id : List.of(59_000L, 39_000L, 20_001L, 5L)) {
      lake.io().reset();
      lake.commit(spec, update(id, 1, ABSENT));
      assertThat(lake.io().dataBytesRead() > 100_000).as("row %d", id).isEqualTo(id < 40_000);
      assertThat(lake.rows(Expressions.equal("id", id)))
          .containsExactly(row(id, 1, rows.get((int) id).get(2)));
    }
  }

  @Test
  void theIndexTakesAtMost24BytesForALongKey() {
    for (int rows = 100_000; rows <= 160_000; rows += 30_000) {
      lake.commit(SPEC, inserts(rows == 100_000 ? 0 : rows - 30_000, rows));
      assertThat(size(TableFixture.filesUnder(lake.cache()))).isLessThanOrEqualTo(24L * rows);
    }
  }

  @ParameterizedTest
  @CsvSource({
    "slots, garbage", "slots, truncated", "slots, zeroed", "slots, missing",
    "keys, garbage", "keys, truncated", "manifest, garbage", "manifest, truncated",
  })
  void aDamagedIndexChangesNoResult(String prefix, String damage) throws IOException {
    TableSpec composite = new TableSpec(SCHEMA, List.of(1, 2), List.of(), Set.of(), Map.of());
    lake.commit(composite, inserts(0, 2000));
    Path file =
        TableFixture.filesUnder(lake.cache()).stream()
            .filter(path -> path.getFileName().toString().startsWith(prefix))
            .findAny()
            .orElseThrow();
    byte[] bytes = Files.readAllBytes(file);
    switch (damage) {
      case "garbage" -> {
        new Random(2).nextBytes(bytes);
        Files.write(file, bytes);
      }
      case "truncated" -> Files.write(file, Arrays.copyOf(bytes, bytes.length / 3));
      case "zeroed" -> Files.write(file, new byte[bytes.length]);
      default -> Files.delete(file);
    }
    lake.commit(composite, inserts(1000, 3000));
    lake.assertHolds(Stream.of(inserts(0, 3000)).map(TestChange::values).toList());
  }

  @Test
  void theCacheMayBeDeletedUnderARunningWriter() {
    try (MergeWriter writer = lake.writer(SPEC, 1)) {
      lake.commit(writer, inserts(0, 100));
      lake.deleteCache();
      lake.commit(writer, inserts(50, 9000));
    }
    lake.commit(SPEC, inserts(0, 70));
    lake.assertHolds(Stream.of(inserts(0, 9000)).map(TestChange::values).toList());
  }

  @Test
  void aCacheFolderThatCannotBeMadeIsDoneWithout() throws IOException {
    Files.writeString(lake.cache(), "a file");
    try (MergeWriter writer = lake.writer(SPEC, 1)) {
      lake.commit(writer, inserts(0, 2));
      lake.commit(writer, delete(0L));
    }
    lake.assertRows(row(1L, 0, null));
  }

  private static TestChange[] inserts(long from, long to) {
    return LongStream.range(from, to)
        .mapToObj(id -> insert(id, 0, null))
        .toArray(TestChange[]::new);
  }

  private static long size(List<Path> files) {
    return files.stream().mapToLong(file -> file.toFile().length()).sum();
  }
}
