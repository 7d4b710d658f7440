package dev.firn.writer.maintenance;

import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.writer.MergeWriter;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.internal.files.UncommittedFiles;
import dev.firn.writer.internal.files.WriteLayout;
import dev.firn.writer.spec.TableSpec;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.UUID;
import java.util.stream.Stream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Iceberg's Java reader, which Spark uses, skips no file or row group that has a wanted UUID. */
class UuidBoundsTest {
  private static final Schema SCHEMA =
      new Schema(
          required(1, "id", Types.UUIDType.get()), optional(2, "other", Types.UUIDType.get()));
  private static final TableSpec SPEC = TableFixture.keyedByFirst(SCHEMA);
  private static final UUID LOW = new UUID(5, 1);
  private static final UUID HIGH = new UUID(-5, 1);

  @AutoClose private TableFixture lake;

  @BeforeEach
  void createTable(@TempDir Path folder) {
    lake = new TableFixture(folder, SCHEMA, 3);
  }

  @Test
  void anEqualValueIsFoundInEveryColumn() {
    lake.commit(SPEC, insert(LOW, HIGH), insert(HIGH, LOW));

    assertEachIsFound();
  }

  /** Spark compares the text itself, after Iceberg has chosen the files by its own order. */
  @Test
  void aRangeSkipsNoFileOnEitherSideOfTheSign() {
    lake.commit(SPEC, insert(LOW, LOW));
    lake.commit(SPEC, insert(HIGH, HIGH));

    for (String column : List.of("id", "other")) {
      assertThat(
              List.of(
                  Expressions.greaterThan(column, new UUID(1, 0)),
                  Expressions.lessThan(column, new UUID(-1, 0))))
          .allSatisfy(
              range ->
                  assertThat(OtherEngine.all(lake.table().newScan().filter(range).planFiles()))
                      .hasSize(2));
    }
  }

  @Test
  void routineCompactionRewritesTheFilesOfAnEarlierReleaseOnce() {
    OtherEngine.append(
        lake.table(),
        UncommittedFiles.prefix(lake.metadata()),
        List.of(row(LOW, HIGH), row(HIGH, LOW)));
    assertThat(lake.rows(Expressions.equal("id", LOW))).as("the fault").isEmpty();

    try (MergeWriter writer = lake.writer(SPEC)) {
      lake.commit(writer);
      assertThat(hasWork()).isTrue();
      assertThat(lake.compact(writer, TableFixture.ROUTINE)).isEqualTo(2);
    }
    assertThat(hasWork()).as("whether later syncs read the manifests").isFalse();

    assertEachIsFound();
  }

  @Test
  void aColdLookupStillReadsOnePageOfOneFile() {
    Random random = new Random(1);
    List<List<Object>> rows =
        Stream.generate(() -> new UUID(random.nextLong(), random.nextLong()))
            .limit(60_000)
            .sorted(Comparator.comparing(UUID::toString))
            .map(id -> row(id, null))
            .toList();
    lake.copy(
        TableFixture.with(SPEC, TableProperties.WRITE_TARGET_FILE_SIZE_BYTES, "250000"), rows);
    assertThat(lake.stored("data")).hasSizeGreaterThan(2);

    lake.commit(SPEC, delete(rows.get(50_000).get(0)));

    assertThat(lake.io().dataFilesOpened())
        .as("once for the index, once for the page")
        .isEqualTo(2);
    assertThat(lake.io().dataBytesRead()).isLessThan(40_000);
    assertThat(lake.table().currentSnapshot().summary())
        .containsEntry("total-position-deletes", "1");
  }

  private boolean hasWork() {
    return new CompactionPlanner(
            TableFixture.ROUTINE, lake.metadata(), new WriteLayout(lake.metadata(), SPEC))
        .mayHaveWork();
  }

  private void assertEachIsFound() {
    assertThat(lake.rows(Expressions.equal("id", LOW))).containsExactly(row(LOW, HIGH));
    assertThat(lake.rows(Expressions.in("id", HIGH, new UUID(0, 0))))
        .containsExactly(row(HIGH, LOW));
    assertThat(lake.rows(Expressions.equal("other", LOW))).containsExactly(row(HIGH, LOW));
  }
}
