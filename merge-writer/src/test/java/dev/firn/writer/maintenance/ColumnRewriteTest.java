package dev.firn.writer.maintenance;

import static dev.firn.writer.fixtures.TableFixture.NOTES;
import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.writer.MergeWriter;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.WriterSettings;
import dev.firn.writer.table.StoredColumnReader.Cell;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ColumnRewriteTest {
  private static final TableSpec SPEC = TableFixture.keyedByFirst(NOTES);

  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void keepsWhatAnotherPipelineCommitsMeanwhile(int formatVersion) {
    try (TableFixture lake = new TableFixture(folder, NOTES, formatVersion)) {
      lake.commit(SPEC, insert(1L, "a", "one"), insert(2L, "b", "two"));
      commitAsAnother(lake, insert(3L, "c", "three"), insert(4L, "d", "four"));
      AtomicInteger cells = new AtomicInteger();

      rewrite(
          lake,
          cell -> {
            if (cells.incrementAndGet() == 1) {
              commitAsAnother(lake, delete(3L, null, null), insert(5L, "e", "five"));
            }
            return new Cell("#" + cell.value(), null);
          });

      lake.assertRows(
          row("#1", "a", "one"),
          row("#2", "b", "two"),
          row("#4", "d", "four"),
          row("#5", "e", "five"));
      assertThat(cells).as("the untouched file is written once").hasValue(6);
    }
  }

  @Test
  void leavesNothingBehindIfItIsGivenUp() throws IOException {
    try (TableFixture lake = new TableFixture(folder, NOTES, 3)) {
      lake.commit(SPEC, insert(1L, "a", "one"));
      lake.commit(SPEC, insert(2L, "b", "two"));
      List<Path> before = parquetFiles();

      assertThatThrownBy(
              () ->
                  rewrite(
                      lake,
                      cell -> {
                        if (Long.valueOf(2).equals(cell.value())) {
                          throw new CancellationException();
                        }
                        return new Cell("#" + cell.value(), null);
                      }))
          .isInstanceOf(CancellationException.class);

      lake.assertRows(row(1L, "a", "one"), row(2L, "b", "two"));
      assertThat(parquetFiles()).isEqualTo(before);
    }
  }

  private static void rewrite(TableFixture lake, UnaryOperator<Cell> convert) {
    ColumnRewrite.RetypedColumn key =
        new ColumnRewrite.RetypedColumn(
            NOTES.findField(1), NestedField.optional(4, "id", Types.StringType.get()), convert);
    try (ColumnRewrite rewrite =
        new ColumnRewrite(
            lake.table(), null, List.of(key), TableFixture.PIPELINE, lake.allocator())) {
      rewrite.commit(new CommitInfo(CommitInfo.Kind.COPY, "1", "state"));
    }
  }

  private static void commitAsAnother(TableFixture lake, TestChange... changes) {
    WriterSettings settings = new WriterSettings("other", lake.cache(), TableFixture.ROOMY);
    try (MergeWriter writer = MergeWriter.open(lake.table(), SPEC, settings, lake.allocator())) {
      lake.commit(writer, changes);
    }
  }

  private List<Path> parquetFiles() throws IOException {
    try (Stream<Path> files = Files.walk(folder)) {
      return files.filter(file -> file.toString().endsWith(".parquet")).sorted().toList();
    }
  }
}
