package dev.firn.engine.runtime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.engine.admin.PipelineStatus.TableStatus;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.engine.plan.TableState.Status;
import dev.firn.writer.maintenance.TableMaintenance.Effort;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.UpdateProperties;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Tables that have not changed, and other people's tables, are not loaded without need. */
class IdleTablesTest {
  private static final String FOREIGN = "foreign";

  private final List<String> loads = new CopyOnWriteArrayList<>();
  private MemoryPipeline pipeline;
  private MemoryDatabase database;

  @BeforeEach
  void syncBesideAForeignTable(@TempDir Path folder) {
    pipeline = new MemoryPipeline(folder);
    database = pipeline.database;
    pipeline.lake().namespaces().createNamespace(Namespace.of("db"));
    Schema schema = new Schema(Types.NestedField.optional(1, "id", Types.LongType.get()));
    pipeline.lake().catalog().createTable(TableIdentifier.of("db", FOREIGN), schema);
    pipeline.beforeLoad = loads::add;
    database.create("busy", "idle");
    assertThat(pipeline.engine().status().tables()).isEmpty();
    pipeline.sync();
  }

  @AfterEach
  void close() {
    pipeline.close();
  }

  @Test
  void noCommandLoadsAForeignTable() {
    database.create("later");
    pipeline.sync();
    pipeline.engine().maintain(Effort.THOROUGH);
    pipeline.engine().tag("kept");

    assertThat(pipeline.engine().dropTag("kept")).hasSize(3);
    assertThat(pipeline.engine().status().tables())
        .extracting(TableStatus::name)
        .containsExactly("db.busy", "db.idle", "db.later");
    assertThat(loads).doesNotContain(FOREIGN);
  }

  @Test
  void aTableThatNoCheckpointHasIsStillThePipelines() {
    database.create("later");
    pipeline.beforeCommit =
        table -> {
          if (pipeline.hasTable("later")) {
            throw new AssertionError("killed");
          }
        };
    assertThatThrownBy(pipeline::sync).hasStackTraceContaining("killed");

    assertThat(pipeline.checkpoint().tableNames()).doesNotContain("db.later");
    assertThat(pipeline.status("later").status()).isEqualTo(Status.COPYING);
    assertThat(loads).doesNotContain(FOREIGN);
  }

  @Test
  void aLakeWithoutTheRegistryIsSearchedUntilItsNextCheckpoint() {
    pipeline.settings("tables: [{match: db.busy}]");
    pipeline.sync();
    Table checkpoints = CheckpointTable.table(pipeline.lake(), "shop").orElseThrow();
    UpdateProperties removal = checkpoints.updateProperties();
    checkpoints.properties().keySet().stream()
        .filter(key -> key.startsWith("firn.table"))
        .forEach(removal::remove);
    removal.commit();
    assertThat(pipeline.status("busy").rows()).isOne();

    database.put("busy", 1, "new");
    pipeline.sync();
    assertThat(loads).contains(FOREIGN);

    loads.clear();
    pipeline.engine().maintain(Effort.THOROUGH);
    assertThat(loads).contains("idle").doesNotContain(FOREIGN);
  }

  /** What it hides may be a new table's to inherit. */
  @Test
  void aTableThatIsRenamedInTheLakeIsFoundWithOneSearch() {
    pipeline
        .lake()
        .catalog()
        .renameTable(TableIdentifier.of("db", "idle"), TableIdentifier.of("db", "archive"));
    database.drop("idle");
    database.create("later");
    pipeline.sync();

    assertThat(new LakeTableResolver(pipeline.lake(), pipeline.load()).pipelineTables())
        .extracting(LakeTable::name)
        .containsExactly("db.archive", "db.busy", "db.later");
    loads.clear();
    database.create("last");
    pipeline.sync();
    assertThat(loads).doesNotContain(FOREIGN);
  }

  @Test
  void newCyclesAndTheStatusPageLeaveIdleAndDroppedTablesAlone() {
    database.create("gone");
    pipeline.sync();
    database.drop("gone");
    pipeline.sync();
    IngestEngine service = pipeline.serve();
    database.put("busy", 1, "new");
    pipeline.awaitCheckpointed("busy");
    service.storedStatus();
    loads.clear();

    database.create("later");
    pipeline.awaitCheckpointed("later");
    database.put("busy", 2, "new");
    pipeline.awaitCheckpointed("busy");

    List<TableStatus> page = service.storedStatus().tables();
    assertThat(loads).contains("busy").doesNotContain("idle", "gone", FOREIGN);
    assertThat(page).isEqualTo(pipeline.engine().status().tables());
    database.put("idle", 1, "new");
    pipeline.awaitCheckpointed("idle");
    assertThat(service.storedStatus().tables())
        .filteredOn(table -> table.name().equals("db.idle"))
        .extracting(TableStatus::rows)
        .containsExactly(2L);
  }

  @Test
  void aRollbackOfAReusedTableStillParksIt() {
    long first = pipeline.table("idle").currentSnapshot().snapshotId();
    database.put("idle", 1, "lost");
    pipeline.sync();
    pipeline.serve();
    database.put("busy", 1, "new");
    pipeline.awaitCheckpointed("busy");
    pipeline.table("idle").manageSnapshots().rollbackTo(first).commit();
    database.create("later");
    pipeline.awaitCheckpointed("later");

    database.put("idle", 2, "new");
    pipeline.await("it is parked", () -> pipeline.statusInCheckpoint("idle") == Status.PARKED);
    assertThat(pipeline.rows("idle")).containsOnlyKeys(0L);
  }
}
