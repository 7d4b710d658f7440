package dev.firn.engine.events;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.Lake;
import dev.firn.catalog.address.OpenLake;
import dev.firn.catalog.storage.LakeUsage;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.checkpoint.SessionLake;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.source.Source;
import dev.firn.source.ability.SupportsRestoreDetection;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.TableIdentifier;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The source and the first plan of a sync share one load of each table. */
class IdleTableLoadsTest {
  private EventPipeline files;

  @BeforeEach
  void syncTwoTables(@TempDir Path folder) {
    files = new EventPipeline(folder);
    files.add("1", files.change("idle", "c", "{'id':1}"), files.change("busy", "c", "{'id':1}"));
    files.sync();
  }

  @Test
  void anIdleTableIsLoadedOnceWhichStillShowsARollback() {
    long first =
        checkpoint().orElseThrow().tables().stream()
            .filter(entry -> entry.table().equals("mill.idle"))
            .findAny()
            .orElseThrow()
            .snapshotId()
            .orElseThrow();
    files.add("1", files.change("idle", "c", "{'id':2}"));
    files.sync();
    files.add("1", files.change("busy", "c", "{'id':2}"));
    List<String> loads = new CopyOnWriteArrayList<>();

    assertThat(engine(loads::add).sync().parked()).isEmpty();

    assertThat(loads).containsOnlyOnce("idle");
    assertThat(files.rows("mill.busy")).containsExactly("1", "2");
    try (Lake lake = files.load().lake().open()) {
      Table idle = lake.catalog().loadTable(TableIdentifier.of("mill", "idle"));
      idle.manageSnapshots().rollbackTo(first).commit();
    }
    assertThat(files.syncParking("mill.idle")).contains("rolled");
  }

  @Test
  void tablesAreNotHandedOverAfterAnotherCheckpointOrARestartOfTheSource() {
    assertThat(handedOver("", () -> {})).hasSize(2);
    assertThat(handedOver("restarted", () -> {})).isEmpty();
    files.add("1", files.change("idle", "c", "{'id':2}"));
    assertThat(handedOver("", files::sync)).isEmpty();
  }

  private List<LakeTable> handedOver(String incarnation, Runnable afterReading) {
    Object source =
        Proxy.newProxyInstance(
            Source.class.getClassLoader(),
            new Class<?>[] {Source.class, SupportsRestoreDetection.class},
            (proxy, method, arguments) -> incarnation);
    try (SessionLake lake = new SessionLake(files.load(), files.load().lake()::open)) {
      lake.readState();
      afterReading.run();
      return lake.takeTables(checkpoint(), (Source) source);
    }
  }

  private Optional<Checkpoint> checkpoint() {
    return CheckpointTable.last(files.load(), files.load().lake()::open);
  }

  private IngestEngine engine(Consumer<String> afterLoad) {
    PipelineSettings settings = files.load();
    return new IngestEngine(settings, () -> watch(settings.lake().open(), afterLoad));
  }

  private static Lake watch(Lake lake, Consumer<String> afterLoad) {
    Object catalog =
        Proxy.newProxyInstance(
            Catalog.class.getClassLoader(),
            new Class<?>[] {Catalog.class},
            (proxy, method, arguments) -> {
              try {
                Object result = method.invoke(lake.catalog(), arguments);
                if (method.getName().equals("loadTable")) {
                  afterLoad.accept(((TableIdentifier) arguments[0]).name());
                }
                return result;
              } catch (InvocationTargetException e) {
                throw e.getCause();
              }
            });
    return new OpenLake((Catalog) catalog, lake.namespaces(), lake::close, new LakeUsage());
  }
}
