package dev.firn.catalog.table;

import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class CommittedPositionTest {
  private static final CommittedPosition BOOKMARK = new CommittedPosition("0/16B3748", 7, 3, "");

  @TempDir Path folder;
  private Lake lake;
  private Table table;

  @BeforeEach
  void createTable() {
    lake = Lake.embedded(folder);
    table =
        lake.catalog()
            .createTable(
                TableIdentifier.of("public", "items"),
                new Schema(required(1, "id", Types.LongType.get())));
  }

  @AfterEach
  void closeLake() {
    lake.close();
  }

  @Test
  void eachPipelineReadsItsOwnBookmark() {
    Map<String, String> properties = new HashMap<>(BOOKMARK.toProperties("shop"));
    properties.putAll(new CommittedPosition("other", 8, 4, "{}").toProperties("billing"));
    assertThat(CommittedPosition.read(properties, "shop")).contains(BOOKMARK);
    assertThat(CommittedPosition.read(properties, "third")).isEmpty();
    assertThat(CommittedPosition.pipelines(properties)).containsExactly("billing", "shop");
  }

  @Test
  void anUnknownFormatOrAMissingPropertyIsRefused() {
    Map<String, String> properties = new HashMap<>(BOOKMARK.toProperties("shop"));
    properties.remove("firn.pipeline.shop.snapshot-id");
    assertThatThrownBy(() -> CommittedPosition.read(properties, "shop"))
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContaining("firn.pipeline.shop.snapshot-id");
    properties.put("firn.format-version", "2");
    assertThatThrownBy(() -> CommittedPosition.read(properties, "shop"))
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContaining("Upgrade Firn");
  }

  @ParameterizedTest
  @CsvSource({"1, false", "3, false", "3, true"})
  void laterCommitsAndExpiryAreNoRollback(int later, boolean tagged) {
    commit();
    CommittedPosition bookmark = commit();
    if (tagged) {
      table.manageSnapshots().createTag("cut", bookmark.snapshotId()).commit();
    }
    for (int i = 0; i < later; i++) {
      commit();
    }
    assertThat(rolledBack(bookmark)).isFalse();
    expire();
    assertThat(rolledBack(bookmark)).isFalse();
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void aRollbackIsSeenBeforeAndAfterExpiry(int later) {
    CommittedPosition first = commit();
    CommittedPosition second = commit();
    table.manageSnapshots().rollbackTo(first.snapshotId()).commit();
    for (int i = 0; i < later; i++) {
      commit();
    }
    assertThat(rolledBack(second)).isTrue();
    expire();
    assertThat(table.snapshots()).hasSize(1);
    assertThat(rolledBack(second)).isTrue();
  }

  private CommittedPosition commit() {
    table.newAppend().commit();
    Snapshot snapshot = table.currentSnapshot();
    return new CommittedPosition("position", snapshot.snapshotId(), snapshot.sequenceNumber(), "");
  }

  private void expire() {
    table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).retainLast(1).commit();
  }

  private boolean rolledBack(CommittedPosition bookmark) {
    return bookmark.isRolledBack(((HasTableOperations) table).operations().current());
  }
}
