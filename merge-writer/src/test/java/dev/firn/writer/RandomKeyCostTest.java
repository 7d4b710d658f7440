package dev.firn.writer;

import static dev.firn.writer.fixtures.TableFixture.NOTES;
import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static dev.firn.writer.fixtures.TestChange.update;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.Lake;
import dev.firn.catalog.remote.RemoteLake;
import dev.firn.feed.TableRows;
import dev.firn.writer.fixtures.MemoryS3;
import dev.firn.writer.fixtures.RecordIndexes;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.spec.WriterSettings;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.UUID;
import java.util.function.Consumer;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.transforms.Transforms;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Every request to S3 of a series of syncs, each with its maintenance and from an empty disk, where
 * each partition has keys from everywhere.
 */
@Tag("slow")
class RandomKeyCostTest {
  /** The index of so many is too large to be read with one request. */
  private static final int ROWS = 18_000;

  private static final int ROUNDS = 2;
  private static final int CHANGES = 4;
  private static final TableSpec SPEC =
      TableFixture.keyedByFirst(NOTES, new TableSpec.Partitioning(2, Transforms.identity()));

  enum Change {
    DELETE_BY_KEY,
    INSERT,
    UPDATE
  }

  @TempDir Path folder;

  @AutoClose private final MemoryS3 s3 = new MemoryS3();
  @AutoClose private final BufferAllocator allocator = new RootAllocator();

  @Test
  void tenTimesThePartitionsTakeAtMostHalfAgainTheRequestsInEachSync() {
    List<Integer> few = requestsOfEachSync(30);
    List<Integer> many = requestsOfEachSync(300);

    for (int sync = 0; sync < few.size(); sync++) {
      assertThat(many.get(sync))
          .as("sync %d of %s and %s", sync, few, many)
          .isLessThanOrEqualTo(few.get(sync) * 3 / 2);
    }
  }

  private List<Integer> requestsOfEachSync(int partitions) {
    TableIdentifier name = TableIdentifier.of("of" + partitions, "notes");
    try (Lake lake = open()) {
      lake.namespaces().createNamespace(name.namespace());
      lake.catalog().buildTable(name, NOTES).withProperty("format-version", "3").create();
    }
    Map<Long, List<Object>> rows = new HashMap<>();
    for (int n = 0; n < ROWS; n++) {
      rows.put(key(n), row(key(n), "p" + n % partitions, ""));
    }
    sync(
        name,
        CommitInfo.Kind.COPY,
        writer -> TableFixture.load(writer, List.copyOf(rows.values()), ROWS));

    List<Integer> requests = new ArrayList<>();
    for (int sync = 0; sync < ROUNDS * Change.values().length; sync++) {
      Change kind = Change.values()[sync % Change.values().length];
      TestChange[] changes = new TestChange[CHANGES];
      for (int i = 0; i < CHANGES; i++) {
        int n = 601 * (sync * CHANGES + i) + (kind == Change.INSERT ? ROWS : 0);
        Object[] values = {key(n), "p" + n % partitions, "sync " + sync};
        changes[i] =
            switch (kind) {
              case DELETE_BY_KEY -> delete(key(n));
              case INSERT -> insert(values);
              case UPDATE -> update(values);
            };
        rows.compute(key(n), (key, old) -> kind == Change.DELETE_BY_KEY ? null : row(values));
      }
      s3.takeRequests();
      sync(name, CommitInfo.Kind.CHANGES, writer -> TableFixture.apply(writer, changes));
      requests.add(s3.takeRequests().size());
    }

    try (Lake lake = open()) {
      List<List<Object>> stored = new ArrayList<>();
      TableRows.current(lake.catalog().loadTable(name))
          .forEachRow(values -> stored.add(values.subList(0, 3)));
      TableFixture.assertSameRows("the table", stored, List.copyOf(rows.values()));
    }
    return requests;
  }

  private static long key(int n) {
    return new SplittableRandom(n).nextLong();
  }

  /** As in a sync, maintenance has a writer of its own. */
  private void sync(TableIdentifier name, CommitInfo.Kind kind, Consumer<MergeWriter> work) {
    String id = UUID.randomUUID().toString();
    WriterSettings settings = new WriterSettings("shop", folder.resolve(id), TableFixture.ROOMY);
    try (Lake lake = open()) {
      try (MergeWriter writer =
          MergeWriter.open(lake.catalog().loadTable(name), SPEC, settings, allocator)) {
        work.accept(writer);
        writer.commit(new CommitInfo(kind, id, ""));
      }
      try (MergeWriter writer =
          MergeWriter.open(lake.catalog().loadTable(name), SPEC, settings, allocator)) {
        RecordIndexes.maintain(writer);
      }
    }
  }

  private Lake open() {
    Map<String, String> properties = new HashMap<>(s3.properties());
    properties.put("type", "jdbc");
    properties.put("uri", "jdbc:sqlite:" + folder.resolve("catalog.db") + "?synchronous=OFF");
    return new RemoteLake(properties).open();
  }
}
