package dev.firn.writer.table;

import static dev.firn.writer.fixtures.TableFixture.NOTES;
import static dev.firn.writer.fixtures.TableFixture.PIPELINE;
import static dev.firn.writer.fixtures.TableFixture.apply;
import static dev.firn.writer.fixtures.TableFixture.keyedByFirst;
import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.row;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.fixtures.TestChange;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableSpec;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.iceberg.SnapshotRef;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.apache.iceberg.exceptions.CommitStateUnknownException;
import org.apache.iceberg.transforms.Transforms;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class BulkLoadStagingTest {
  private static final TableSpec KEYED = keyedByFirst(NOTES);
  private static final List<Object> OLD = row(9L, "old", "row");
  private static final List<Object> FIRST = row(1L, "a", "one");
  private static final List<Object> SECOND = row(2L, "b", "two");
  private static final List<Object> THIRD = row(3L, "c", "three");
  private static final CommitInfo WHOLE = new CommitInfo(CommitInfo.Kind.COPY, "8", "whole");

  @TempDir Path folder;
  private TableFixture lake;

  @BeforeEach
  void createTable() {
    lake = new TableFixture(folder, NOTES, 3);
  }

  @AfterEach
  void closeLake() {
    lake.close();
  }

  @Test
  void aNewTableShowsNothingOfItsStage() {
    begin(FIRST, "one done");

    assertThat(note()).contains("one done");
    assertThat(lake.table().currentSnapshot()).isNull();
    assertThat(lake.orphans()).isEmpty();
    try (MergeWriter writer = lake.writer(KEYED)) {
      assertThat(writer.position()).isEmpty();
    }
  }

  @Test
  void theMainBranchAndThePositionStayUntilTheCommit() {
    lake.copy(KEYED, List.of(OLD));
    long head = lake.table().currentSnapshot().snapshotId();
    begin(FIRST, "one done");
    resume(SECOND, "two done");

    lake.assertRows(OLD);
    try (MergeWriter writer = lake.writer(KEYED)) {
      assertThat(writer.snapshotId()).hasValue(head);
      assertThat(writer.position()).contains("1");
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void newWritersGoOnWithTheLoadAndLeaveNoStageBehind(boolean hasRows) {
    if (hasRows) {
      lake.copy(KEYED, List.of(OLD));
    }
    begin(FIRST, "one done");
    resume(SECOND, "two done");
    assertThat(note()).contains("two done");
    try (MergeWriter writer = lake.writer(KEYED);
        BulkLoad load = writer.resumeLoad()) {
      addPart(writer, load, THIRD);
      writer.replaceWith(load);
      writer.commit(WHOLE);
    }

    lake.assertRows(FIRST, SECOND, THIRD);
    assertNoStage(hasRows ? 2 : 1);
  }

  @Test
  void changesApplyToStagedRowsAndAFileWithNoRowLeftIsRemoved() {
    begin(FIRST, "one done");
    resume(SECOND, "two done");
    try (MergeWriter writer = lake.writer(KEYED)) {
      writer.replaceWith(writer.resumeLoad());
      apply(writer, delete(1L), TestChange.update(2L, "B", TestChange.ABSENT));
      writer.commit(WHOLE);
    }

    lake.assertRows(row(2L, "B", "two"));
    assertNoStage(1);
  }

  @Test
  void aClosedWriterRemovesOnlyThePartsThatAreNotStaged() {
    try (MergeWriter writer = lake.writer(KEYED);
        BulkLoad load = writer.newLoad()) {
      stage(writer, load, FIRST, "one done");
      addPart(writer, load, SECOND);
    }
    try (MergeWriter writer = lake.writer(KEYED)) {
      writer.replaceWith(writer.resumeLoad());
      writer.prepare();
    }
    assertThat(lake.stored("data")).hasSize(1);

    complete();
    lake.assertRows(FIRST);
  }

  @Test
  void aDiscardedStageTakesItsFilesAndLeavesTheTables() {
    lake.copy(KEYED, List.of(OLD));
    begin(FIRST, "one done");
    try (MergeWriter writer = lake.writer(KEYED)) {
      writer.discardStagedLoad();
    }

    lake.assertRows(OLD);
    assertNoStage(1);
  }

  @Test
  void aCommitThatDoesNotTakeTheStageDropsIt() {
    lake.copy(KEYED, List.of(OLD));
    begin(FIRST, "one done");
    lake.commit(KEYED, new TestChange(Operation.INSERT, SECOND));

    lake.assertRows(OLD, SECOND);
    assertNoStage(2);
  }

  @Test
  void expiryDuringAndAfterStagingKeepsEveryFile() {
    lake.copy(KEYED, List.of(OLD));
    try (MergeWriter writer = lake.writer(KEYED);
        BulkLoad load = writer.newLoad()) {
      stage(writer, load, FIRST, "one done");
      OtherEngine.expire(lake.table());
      lake.assertRows(OLD);
      stage(writer, load, SECOND, "two done");
    }
    OtherEngine.compact(lake.table());
    lake.assertRows(OLD);
    resume(THIRD, "three done");
    complete();
    OtherEngine.expire(lake.table());

    lake.assertRows(FIRST, SECOND, THIRD);
    assertThat(lake.table().snapshots()).hasSize(1);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void rescuedValuesOutliveTheWriterThatStagedThem(boolean hasRows) {
    if (hasRows) {
      lake.copy(KEYED, List.of(OLD));
    }
    List<Object> rescued = row(1L, new TestChange.Rescued(null, "exact text"), "one");
    begin(rescued, "one done");
    resume(SECOND, "two done");
    complete();

    lake.assertRows(rescued, SECOND);
    assertThat(MergeWriter.rescuedFields(lake.table())).containsExactly(2);
  }

  @Test
  void aWriterNoticesARivalsStageAndLeavesItAlone() {
    begin(FIRST, "one done");
    try (MergeWriter staging = lake.writer(KEYED);
        BulkLoad load = staging.resumeLoad();
        MergeWriter discarding = lake.writer(KEYED);
        MergeWriter committing = lake.writer(KEYED)) {
      committing.replaceWith(committing.resumeLoad());
      resume(SECOND, "two done");

      assertStopsForRival(() -> stage(staging, load, THIRD, "three done"));
      assertStopsForRival(discarding::discardStagedLoad);
      assertStopsForRival(() -> committing.commit(WHOLE));
    }
    assertThat(note()).contains("two done");

    complete();
    lake.assertRows(FIRST, SECOND);
  }

  @Test
  void aPartIsStagedOnceAfterARefusalAndALostReply() {
    lake.cue(
        commit -> {
          throw new CommitFailedException("someone else was first");
        });
    lake.cue(
        commit -> {
          commit.run();
          throw timeout();
        });
    begin(FIRST, "one done");
    complete();

    lake.assertRows(FIRST);
    assertNoStage(1);
  }

  @Test
  void aPartThatFailedToBeStagedGoesWithTheNext() {
    lake.cue(
        commit -> {
          throw timeout();
        });
    try (MergeWriter writer = lake.writer(KEYED);
        BulkLoad load = writer.newLoad()) {
      assertThatThrownBy(() -> stage(writer, load, FIRST, "one done"))
          .isInstanceOf(FirnException.OutsideFailure.class);
      stage(writer, load, SECOND, "two done");
    }
    complete();

    lake.assertRows(FIRST, SECOND);
  }

  @Test
  void aStageThatLandsLateStillHasItsFiles() {
    List<Runnable> delayed = new ArrayList<>();
    lake.cue(
        commit -> {
          delayed.add(commit);
          throw timeout();
        });
    assertThatThrownBy(() -> begin(FIRST, "one done"))
        .isInstanceOf(FirnException.OutsideFailure.class);
    assertThat(note()).isEmpty();

    delayed.get(0).run();
    complete();
    lake.assertRows(FIRST);
  }

  @Test
  void aLoadUnderANewPartitioningIsNotStagedButCanBeCommitted() {
    lake.copy(KEYED, List.of(OLD));
    TableSpec partitioned =
        keyedByFirst(NOTES, new TableSpec.Partitioning(2, Transforms.identity()));
    try (MergeWriter writer = lake.writer(partitioned);
        BulkLoad load = writer.newLoad()) {
      addPart(writer, load, FIRST);
      assertThat(writer.stage(load, WHOLE)).isFalse();
      assertThat(note()).isEmpty();
      writer.replaceWith(load);
      writer.commit(WHOLE);
    }

    lake.assertRows(FIRST);
  }

  private void begin(List<Object> row, String note) {
    try (MergeWriter writer = lake.writer(KEYED);
        BulkLoad load = writer.newLoad()) {
      stage(writer, load, row, note);
    }
  }

  private void resume(List<Object> row, String note) {
    try (MergeWriter writer = lake.writer(KEYED);
        BulkLoad load = writer.resumeLoad()) {
      stage(writer, load, row, note);
    }
  }

  private void complete() {
    try (MergeWriter writer = lake.writer(KEYED)) {
      writer.replaceWith(writer.resumeLoad());
      writer.commit(WHOLE);
    }
  }

  private Optional<String> note() {
    return MergeWriter.stagedState(lake.table(), PIPELINE);
  }

  private void assertNoStage(int snapshots) {
    assertThat(note()).isEmpty();
    assertThat(lake.table().refs()).containsOnlyKeys(SnapshotRef.MAIN_BRANCH);
    assertThat(lake.table().snapshots()).hasSize(snapshots);
    assertThat(lake.orphans()).isEmpty();
  }

  private static void assertStopsForRival(Runnable step) {
    assertThatThrownBy(step::run)
        .isInstanceOf(FirnException.OutsideFailure.class)
        .hasMessageContaining("Another instance");
  }

  private static void stage(MergeWriter writer, BulkLoad load, List<Object> row, String note) {
    addPart(writer, load, row);
    assertThat(writer.stage(load, new CommitInfo(CommitInfo.Kind.COPY, "7", note))).isTrue();
  }

  private static void addPart(MergeWriter writer, BulkLoad load, List<Object> row) {
    try (BulkLoad.Part part = load.newPart();
        ChangeBatch batch =
            TestChange.batch(writer, List.of(new TestChange(Operation.INSERT, row)))) {
      part.write(batch);
      part.finish();
    }
  }

  private static RuntimeException timeout() {
    return new CommitStateUnknownException(new IOException("timed out"));
  }
}
