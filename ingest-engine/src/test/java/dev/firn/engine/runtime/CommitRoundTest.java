package dev.firn.engine.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.concurrent.RequestLimit;
import dev.firn.catalog.storage.LocalFileIO;
import dev.firn.engine.checkpoint.CheckpointTable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Table;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Which tables go into which transaction of an embedded lake. */
class CommitRoundTest extends TwoTablesFixture {
  private static final String CHECKPOINT = "checkpoint_shop";

  private final List<List<String>> transactions = new CopyOnWriteArrayList<>();
  private final List<String> commits = new CopyOnWriteArrayList<>();

  @BeforeEach
  void listen() {
    pipeline.settings("commit: {interval: 1h}\nmaintenance: {enabled: false}");
    pipeline.beforeTransaction = transactions::add;
    pipeline.beforeCommit = commits::add;
  }

  @Test
  void theChangedTablesAndTheCheckpointCommitOnceAndTogether() {
    database.create("idle");
    pipeline.sync();
    commits.clear();
    writeToBoth();

    pipeline.sync();

    assertThat(transactions).containsExactly(List.of("good", "t", CHECKPOINT));
    assertThat(commits).containsExactlyInAnyOrder("good", "t", CHECKPOINT);
    assertGoodIsCheckpointed();
  }

  @Test
  void moreTablesThanThreadsCommitTogether() {
    String[] names =
        IntStream.rangeClosed(0, RequestLimit.MAX_REQUESTS)
            .mapToObj(n -> "t" + n)
            .toArray(String[]::new);
    database.create(names);
    pipeline.sync();
    Stream.of(names).forEach(name -> database.put(name, 0, "changed"));

    pipeline.sync();

    assertThat(transactions).singleElement().satisfies(all -> assertThat(all).contains(names));
    pipeline.assertEqual(names);
  }

  @Test
  void aTableThatIsAlwaysInConflictCommitsAloneAndTheOthersGoOn() {
    writeToBoth();
    pipeline.beforeTransaction =
        tables -> {
          transactions.add(tables);
          if (tables.contains("t")) {
            touch(pipeline.table("t"));
          }
        };

    assertBack(1);

    assertThat(transactions).hasSize(6).last().isEqualTo(List.of("good", CHECKPOINT));
    assertThat(commits).containsOnlyOnce("good");
    assertThat(files("t", ".metadata.json"))
        .hasSize(
            ((HasTableOperations) pipeline.table("t")).operations().current().previousFiles().size()
                + 1);
  }

  @Test
  void aConflictOnTheCheckpointCostsTheTablesNoWork() {
    writeToBoth();
    pipeline.beforeTransaction =
        tables -> {
          if (transactions.isEmpty()) {
            touch(CheckpointTable.table(pipeline.lake(), "shop").orElseThrow());
          }
          transactions.add(tables);
        };

    assertBack(1);

    assertThat(transactions).hasSize(2).containsOnly(List.of("good", "t", CHECKPOINT));
    assertThat(commits).containsOnlyOnce("good", "t");
  }

  @Test
  void aTableThatCannotStageIsLeftOut() {
    writeToBoth();
    pipeline.beforeCommit =
        table -> {
          if (table.equals("t")) {
            throw new FirnException.BadSettings("The store refuses.");
          }
        };

    assertThat(pipeline.sync()).containsOnlyKeys("db.t");

    assertThat(transactions).containsExactly(List.of("good", CHECKPOINT));
    assertGoodIsCheckpointed();
  }

  @Test
  void aSyncCommitsTheOthersWhileOneTableIsSlow() {
    pipeline.property("firn.commit.min-timeout-ms", 20);
    writeToBoth();
    CountDownLatch gate = pipeline.newGate();
    pipeline.beforeCommit =
        table -> {
          if (table.equals("t")) {
            MemoryPipeline.pass(gate);
          }
        };
    CompletableFuture<?> sync =
        CompletableFuture.runAsync(pipeline::sync, task -> new Thread(task).start());

    try {
      pipeline.await("good has committed", () -> pipeline.rows("good").size() == 2);
      assertThat(pipeline.rows("t")).hasSize(1);
      assertThat(MemorySource.parse(pipeline.checkpoint().position())).isLessThan(database.end());
    } finally {
      gate.countDown();
      sync.join();
    }

    assertThat(transactions).first().isEqualTo(List.of("good"));
    assertBack(1);
  }

  @Test
  void aCommitThatWasStagedAndNeverSentLeavesNoFiles() {
    writeToBoth();
    List<Path> before = files("good", "");
    pipeline.beforeCommit =
        table -> {
          if (table.equals(CHECKPOINT)) {
            throw new FirnException.OutsideFailure("The store is down.");
          }
        };

    assertThatThrownBy(pipeline::sync).isInstanceOf(FirnException.OutsideFailure.class);

    assertThat(files("good", "")).isEqualTo(before);
  }

  @Test
  void aMigratedTableTakesTheOthersAlong() {
    database.alter("t", MemoryTable::migrated);
    writeToBoth();

    pipeline.serve();

    pipeline.await("t has committed", () -> pipeline.rows("t").size() == 2);
    assertGoodIsCheckpointed();
  }

  @Test
  void oldMetadataFilesGo() {
    pipeline
        .table("t")
        .updateProperties()
        .set("write.metadata.previous-versions-max", "1")
        .commit();
    writeToBoth();

    pipeline.sync();

    assertThat(files("t", ".metadata.json")).hasSize(2);
  }

  private static void touch(Table table) {
    table.updateProperties().set("touched", Long.toString(System.nanoTime())).commit();
  }

  private List<Path> files(String table, String suffix) {
    Path folder = LocalFileIO.localPath(pipeline.table(table).location()).orElseThrow();
    try (Stream<Path> paths = Files.walk(folder)) {
      return paths
          .filter(Files::isRegularFile)
          .filter(path -> path.toString().endsWith(suffix))
          .sorted()
          .toList();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
