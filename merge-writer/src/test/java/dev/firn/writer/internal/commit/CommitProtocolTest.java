package dev.firn.writer.internal.commit;

import static dev.firn.writer.fixtures.OtherEngine.commits;
import static dev.firn.writer.fixtures.TableFixture.NOTES;
import static dev.firn.writer.fixtures.TableFixture.apply;
import static dev.firn.writer.fixtures.TableFixture.keyedByFirst;
import static dev.firn.writer.fixtures.TestChange.ABSENT;
import static dev.firn.writer.fixtures.TestChange.before;
import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static dev.firn.writer.fixtures.TestChange.update;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.MissingRowException;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableRedefinedException;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.table.BulkLoad;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.arrow.memory.OutOfMemoryException;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.apache.iceberg.exceptions.CommitStateUnknownException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class CommitProtocolTest {
  private static final TableSpec KEYED = keyedByFirst(NOTES);
  private static final List<List<Object>> OLD = List.of(row(1L, "a", "one"), row(2L, "b", "two"));
  private static final List<List<Object>> NEW = List.of(row(1L, "A", "one"), row(2L, "b", "two"));
  private static final TestChange UPDATE = update(1L, "A", ABSENT);

  @TempDir Path folder;
  private TableFixture lake;

  @BeforeEach
  void copyTable() {
    lake = new TableFixture(folder, NOTES, 3);
    lake.copy(KEYED, OLD);
  }

  @AfterEach
  void closeLake() {
    lake.close();
  }

  @Test
  void aRefusedCommitIsTriedAgainAndLeavesNoManifestBehind() {
    lake.cue(commit -> refuse());
    lake.cue(commit -> refuse());
    lake.commit(KEYED, UPDATE);
    lake.assertHolds(NEW);

    Table table = lake.table();
    Set<String> used = new HashSet<>();
    for (Snapshot snapshot : table.snapshots()) {
      used.add(snapshot.manifestListLocation());
      snapshot.allManifests(table.io()).forEach(manifest -> used.add(manifest.path()));
    }
    assertThat(commits(lake.metadata())).hasSize(2);
    assertThat(lake.stored("metadata").stream().map(file -> "file://" + file))
        .filteredOn(file -> file.endsWith(".avro"))
        .hasSameElementsAs(used);
    assertThat(lake.orphans()).isEmpty();
  }

  @Test
  void aCompactionThatWinsTheRaceMakesTheWriterLookItsKeysUpAgain() {
    lake.cue(
        commit -> {
          OtherEngine.compact(lake.table());
          commit.run();
        });
    lake.commit(KEYED, UPDATE);
    lake.assertHolds(NEW);
    assertThat(lake.orphans()).isEmpty();
  }

  /** Spark's streaming read ends at an overwrite. */
  @Test
  void aCommitThatRemovesNoRowIsAnAppend() {
    lake.commit(KEYED);
    lake.commit(KEYED, insert(3L, "c", null));
    lake.commit(KEYED, delete(9L));

    assertThat(commits(lake.metadata()))
        .extracting(Snapshot::operation)
        .containsExactly("append", "append", "append", "append");
  }

  @Test
  void aPropertySetDuringTheCommitIsKept() {
    lake.cue(
        commit -> {
          lake.table().updateProperties().set("owner", "analysts").commit();
          commit.run();
        });
    lake.commit(KEYED, UPDATE);
    lake.assertHolds(NEW);
    assertThat(lake.table().properties()).containsEntry("owner", "analysts");
  }

  static List<RuntimeException> lostReplies() {
    return List.of(timeout(), new CommitFailedException("refused by its own first attempt"));
  }

  @ParameterizedTest
  @MethodSource("lostReplies")
  void aCommitWhoseReplyWasLostCountsOnce(RuntimeException reply) {
    lake.cue(
        commit -> {
          commit.run();
          throw reply;
        });
    try (MergeWriter writer = lake.writer(KEYED)) {
      lake.commit(writer, before(1L), update(5L, ABSENT, ABSENT));
      lake.commit(writer, before(5L), UPDATE);
    }
    lake.assertHolds(NEW);
    assertThat(commits(lake.metadata())).hasSize(3);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aRefusalAfterLandingDeletesNothingThatARivalHasBuiltOn(boolean expired) {
    lake.cue(
        commit -> {
          commit.run();
          lake.commit(KEYED, delete(2L));
          if (expired) {
            OtherEngine.expire(lake.table());
          }
          refuse();
        });
    assertThatThrownBy(() -> lake.commit(KEYED, UPDATE))
        .isInstanceOf(FirnException.OutsideFailure.class);
    lake.assertRows(NEW.get(0));
  }

  @Test
  void anUnknownOutcomeDeletesNothingSoTheCommitMayStillLand() {
    List<Runnable> delayed = new ArrayList<>();
    lake.cue(
        commit -> {
          delayed.add(commit);
          throw timeout();
        });
    assertThatThrownBy(() -> lake.commit(KEYED, UPDATE))
        .isInstanceOf(FirnException.OutsideFailure.class)
        .hasMessageContaining("did not confirm a commit to public.items");
    lake.assertHolds(OLD);

    delayed.get(0).run();
    lake.assertHolds(NEW);
    try (MergeWriter writer = lake.writer(KEYED)) {
      assertThat(writer.position()).contains("2");
      lake.commit(writer, update(1L, ABSENT, "uno"));
    }
    lake.assertRows(row(1L, "A", "uno"), OLD.get(1));
  }

  @Test
  void anErrorJustAfterTheCommitLandedDeletesNothing() {
    lake.cue(
        commit -> {
          commit.run();
          throw new OutOfMemoryError("while reading the reply");
        });
    assertThatThrownBy(() -> lake.copy(KEYED, NEW)).isInstanceOf(OutOfMemoryError.class);
    lake.assertHolds(NEW);
  }

  @Test
  void aCommitThatNeverLandedLeavesNoTraceInTheIndex() {
    lake.cue(
        commit -> {
          throw timeout();
        });
    assertThatThrownBy(() -> lake.commit(KEYED, UPDATE, delete(2L)))
        .isInstanceOf(FirnException.OutsideFailure.class);
    lake.commit(KEYED, update(1L, ABSENT, ABSENT), update(2L, ABSENT, ABSENT));
    lake.assertHolds(OLD);
  }

  @Test
  void aSecondInstanceCanNeitherRepeatACommitNorMoveThePositionBack() {
    try (MergeWriter first = lake.writer(KEYED);
        MergeWriter second = lake.writer(KEYED)) {
      apply(second, update(1L, "stale", "stale"));
      lake.cue(
          commit -> {
            lake.commit(first, UPDATE);
            commit.run();
          });
      assertThatThrownBy(() -> second.commit(new CommitInfo(CommitInfo.Kind.CHANGES, "0", "")))
          .isInstanceOf(FirnException.OutsideFailure.class)
          .hasMessageContaining("Another instance");
    }
    lake.assertHolds(NEW);
    assertThat(bookmark().position()).isEqualTo("2");
    assertThat(bookmark().state()).isEqualTo("state 2");
    assertThat(lake.orphans()).isEmpty();
  }

  @Test
  void aRollbackStopsAnOpenWriterAndIsSeenAfterExpiry() {
    long copy = lake.table().currentSnapshot().snapshotId();
    try (MergeWriter writer = lake.writer(KEYED)) {
      lake.commit(writer, UPDATE);
      assertThat(bookmark().isRolledBack(lake.metadata())).isFalse();
      lake.table().manageSnapshots().rollbackTo(copy).commit();
      assertThatThrownBy(() -> lake.commit(writer, delete(2L))).hasMessageContaining("rolled back");
    }
    lake.assertHolds(OLD);
    assertThat(bookmark().isRolledBack(lake.metadata())).isTrue();
    OtherEngine.expire(lake.table());
    assertThat(bookmark().isRolledBack(lake.metadata())).isTrue();
  }

  @Test
  void aLoadMendsATableThatWasRolledBack() {
    long copy = lake.table().currentSnapshot().snapshotId();
    lake.commit(KEYED, delete(2L));
    lake.table().manageSnapshots().rollbackTo(copy).commit();
    try (MergeWriter writer = lake.writer(KEYED)) {
      TableFixture.load(writer, NEW, 10);
      OtherEngine.compact(lake.table());
      lake.commit(writer);
    }
    lake.assertHolds(NEW);
    assertThat(bookmark().isRolledBack(lake.metadata())).isFalse();
  }

  @Test
  void thePositionOutlivesCompactionAndExpiry() {
    lake.commit(KEYED, UPDATE);
    OtherEngine.compact(lake.table());
    assertThat(lake.table().snapshot(bookmark().snapshotId())).isNull();
    assertThat(bookmark().position()).isEqualTo("2");
    assertThat(bookmark().isRolledBack(lake.metadata())).isFalse();
  }

  @Test
  void anotherEnginesSchemaChangeStopsTheWriter() {
    try (MergeWriter writer = lake.writer(KEYED)) {
      lake.table().updateSchema().renameColumn("body", "text").commit();
      assertThatThrownBy(() -> lake.commit(writer, UPDATE))
          .isInstanceOf(TableRedefinedException.class)
          .hasMessageContaining("public.items");
    }
    lake.assertHolds(OLD);
  }

  @Test
  void aClosedWriterRemovesItsSpillsLoadsAndPreparedFiles() {
    try (MergeWriter writer = lake.writer(KEYED, 1);
        BulkLoad untaken = writer.newLoad();
        BulkLoad.Part unfinished = untaken.newPart();
        ChangeBatch batch = TestChange.batch(writer, List.of(insert(9L, "x", "y")))) {
      unfinished.write(batch);
      TableFixture.load(writer, NEW, 1);
      apply(writer, UPDATE);
      writer.prepare();
      assertThat(lake.orphans()).hasSize(4);
    }
    assertThat(lake.orphans()).isEmpty();
    lake.assertHolds(OLD);
  }

  @Test
  void aChangeThatNeedsAMissingRowCommitsNothing() {
    assertThatThrownBy(() -> lake.commit(KEYED, UPDATE, update(7L, "x", ABSENT)))
        .isInstanceOf(MissingRowException.class)
        .hasMessageContaining("body");
    assertThatThrownBy(() -> lake.commit(KEYED, delete(1L), UPDATE))
        .isInstanceOf(MissingRowException.class);
    TableSpec keyless = TableSpec.of(lake.table(), List.of());
    assertThatThrownBy(() -> lake.commit(keyless, delete(1L, "a", "one"), delete(1L, "a", "one")))
        .isInstanceOf(MissingRowException.class);
    lake.assertHolds(OLD);
    assertThat(lake.orphans()).isEmpty();
  }

  @Test
  void malformedBatchesAreRefused() {
    assertThatThrownBy(() -> lake.commit(KEYED, before(1L))).hasMessageContaining("old key");
    assertThatThrownBy(() -> lake.commit(KEYED, insert(null, "a", "b")))
        .hasMessageContaining("id is null");
    lake.assertHolds(OLD);
  }

  /** The commit writes a data file, a deletion vector, two manifests and their list. */
  @ParameterizedTest
  @ValueSource(ints = {0, 1, 2, 3, 4})
  void fullStorageLeavesTheTableAsItWas(int files) {
    lake.io().fillUpAfter(files);
    assertThatThrownBy(() -> lake.commit(KEYED, UPDATE)).hasRootCauseInstanceOf(IOException.class);
    assertThat(lake.orphans()).isEmpty();
    lake.io().reset();
    lake.commit(KEYED, UPDATE);
    lake.assertHolds(NEW);
  }

  @Test
  void runningOutOfArrowMemoryAtAnyPointLeaksNone() {
    for (long limit = 0; ; limit += 1500) {
      lake.allocator().setLimit(limit);
      try {
        lake.commit(KEYED, UPDATE);
        break;
      } catch (OutOfMemoryException e) {
        assertThat(lake.allocator().getAllocatedMemory()).as("limit %d", limit).isZero();
      }
    }
    lake.assertHolds(NEW);
    assertThat(lake.orphans()).isEmpty();
  }

  private CommittedPosition bookmark() {
    return CommittedPosition.read(lake.table().properties(), TableFixture.PIPELINE).orElseThrow();
  }

  private static void refuse() {
    throw new CommitFailedException("someone else was first");
  }

  private static RuntimeException timeout() {
    return new CommitStateUnknownException(new IOException("timed out"));
  }
}
