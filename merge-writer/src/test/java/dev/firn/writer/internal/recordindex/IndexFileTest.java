package dev.firn.writer.internal.recordindex;

import static dev.firn.writer.fixtures.TableFixture.NOTES;
import static dev.firn.writer.fixtures.TestChange.insert;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.columnar.keys.KeyList;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.internal.files.LiveDataFile;
import dev.firn.writer.internal.files.MergeContext;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.stream.LongStream;
import org.apache.iceberg.DataFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class IndexFileTest {
  private static final int KEYS = 1500;

  @TempDir Path folder;

  /** Three entries for each key do not divide into blocks, so some keys have theirs in two. */
  @Test
  void namesEveryFileThatHasAKeyAfterSpillsAndAfterAMerge() {
    try (TableFixture lake = new TableFixture(folder, NOTES, 3);
        MergeWriter writer = lake.writer(TableFixture.keyedByFirst(NOTES))) {
      // A key of its own keeps each file in the table.
      for (int commit = 0; commit < 3; commit++) {
        lake.commit(
            writer,
            LongStream.concat(LongStream.range(0, KEYS), LongStream.of(-1 - commit))
                .mapToObj(id -> insert(id, "", ""))
                .toArray(TestChange[]::new));
      }
      MergeContext work = writer.pendingCommit().withFiles(context -> context);
      List<DataFile> files = work.files().live().stream().map(LiveDataFile::file).toList();
      assertThat(files).hasSize(3);

      IndexFile all = write(lake, work, index -> files.forEach(index::add));
      Map<UUID, Long> left =
          Map.of(
              IndexEntries.idOf(files.get(1)), KEYS + 1L,
              IndexEntries.idOf(files.get(2)), KEYS + 1L);
      IndexFile merged = write(lake, work, index -> index.add(all, left));

      assertThat(merged.dataFiles()).isEqualTo(all.dataFiles().subList(1, 3));
      KeyList keys = new KeyList();
      for (long id = 0; id <= KEYS; id++) {
        keys.bytes().putLongBe(id ^ Long.MIN_VALUE);
        int[] wanted = {keys.endKey()};
        assertThat(all.search(keys, wanted).orElseThrow()).hasSize(id < KEYS ? 3 : 0);
        assertThat(merged.search(keys, wanted).orElseThrow()).hasSize(id < KEYS ? 2 : 0);
      }
    }
  }

  /** Stored files depend on this value. If it changes, so must the format's number. */
  @Test
  void theHashOfAKeyStaysTheSame() {
    KeyList keys = new KeyList();
    keys.bytes().putLongBe(42);

    assertThat(IndexEntries.hashOf(keys, keys.endKey())).isEqualTo(8249834382638972928L);
  }

  private IndexFile write(TableFixture lake, MergeContext work, Consumer<IndexFileWriter> content) {
    String id = UUID.randomUUID().toString();
    String location = IndexFileRef.location(lake.metadata(), id);
    try (IndexFileWriter index = new IndexFileWriter(work, folder, () -> {}, 700)) {
      content.accept(index);
      IndexFile file =
          new IndexFile(index.write(id, lake.io().newOutputFile(location)), location, lake::io);
      file.open();
      return file;
    }
  }
}
