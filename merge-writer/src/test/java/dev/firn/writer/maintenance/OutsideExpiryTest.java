package dev.firn.writer.maintenance;

import static dev.firn.writer.fixtures.TableFixture.keyedByFirst;
import static dev.firn.writer.fixtures.TestChange.delete;
import static dev.firn.writer.fixtures.TestChange.insert;
import static dev.firn.writer.fixtures.TestChange.row;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.writer.MergeWriter;
import dev.firn.writer.fixtures.OtherEngine;
import dev.firn.writer.fixtures.TableFixture;
import dev.firn.writer.maintenance.TableMaintenance.Effort;
import dev.firn.writer.maintenance.TableMaintenance.Retention;
import dev.firn.writer.spec.TableSpec;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Set;
import org.apache.iceberg.Schema;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Iceberg's own expiry, as Trino or a catalog runs it, on tables that Firn has written. */
class OutsideExpiryTest {
  private static final Schema IDS =
      new Schema(Types.NestedField.required(1, "id", Types.LongType.get()));
  private static final TableSpec SPEC = keyedByFirst(IDS);
  private static final Duration DAY = Duration.ofDays(1);
  private static final Retention RETENTION = new Retention(DAY, DAY, DAY);

  @TempDir Path folder;
  @AutoClose private TableFixture lake;

  /** Two data files get their deletion vectors in one Puffin file, and then one is replaced. */
  @BeforeEach
  void replaceOneOfTwoDeletionVectors() {
    lake = new TableFixture(folder, IDS, 3);
    lake.commit(SPEC, insert(1L), insert(2L), insert(3L));
    lake.commit(SPEC, insert(4L), insert(5L));
    lake.commit(SPEC, delete(1L), delete(4L));
    lake.commit(SPEC, delete(2L));
    lake.commit(SPEC, insert(6L));
  }

  @Test
  void aDeletionVectorOutlivesAnotherOfItsPuffinFile() {
    OtherEngine.expire(lake.table());

    lake.assertRows(row(3L), row(5L), row(6L));
  }

  @Test
  void anIdleTableWithoutTheGuardGetsItFromMaintenance() {
    long guard = lake.metadata().ref(OtherEngine.EXPIRY_GUARD).snapshotId();
    lake.table().manageSnapshots().removeTag(OtherEngine.EXPIRY_GUARD).commit();
    lake.table().expireSnapshots().expireSnapshotId(guard).commit();

    try (MergeWriter writer = lake.writer(SPEC)) {
      writer.maintenance().expire(RETENTION, Effort.ROUTINE, Set.of());
      assertThat(lake.metadata().snapshots()).last().isEqualTo(lake.table().currentSnapshot());
      OtherEngine.expire(lake.table());
      lake.assertRows(row(3L), row(5L), row(6L));

      lake.commit(writer, delete(3L));
    }
    lake.assertRows(row(5L), row(6L));
  }

  /** A REST catalog gets the guard's snapshot first, and may never get the rest of the commit. */
  @Test
  void theGuardNamesASchemaThatTheTableHadBefore() {
    lake.table().manageSnapshots().removeTag(OtherEngine.EXPIRY_GUARD).commit();
    int before = lake.metadata().currentSchemaId();
    Schema wider =
        new Schema(IDS.findField(1), Types.NestedField.optional(2, "note", Types.StringType.get()));

    lake.commit(keyedByFirst(wider), insert(7L, "new"));

    assertThat(lake.table().snapshot(OtherEngine.EXPIRY_GUARD).schemaId()).isEqualTo(before);
    assertThat(lake.table().currentSnapshot().schemaId()).isNotEqualTo(before);
  }

  @Test
  void aPurgeLeavesNoSnapshotOfAnEarlierSchema() {
    lake.table().updateSchema().addColumn("note", Types.StringType.get()).commit();
    lake.table().updateProperties().set(TableSpec.PURGE_PENDING, "0").commit();

    lake.commit(TableSpec.of(lake.table()));
    lake.table()
        .expireSnapshots()
        .expireOlderThan(Long.MAX_VALUE)
        .cleanExpiredMetadata(true)
        .commit();

    assertThat(lake.metadata().schemas()).hasSize(1);
    lake.assertRows(row(3L, null), row(5L, null), row(6L, null));
  }
}
