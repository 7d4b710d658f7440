package dev.firn.engine.events;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.Lake;
import dev.firn.catalog.storage.LocalFileIO;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.source.support.Polling;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A table of events keeps its schema in the lake, and waits alone while that cannot be loaded. */
class UnloadableTableTest {
  @TempDir private Path folder;

  @Test
  void theOthersGoOnAndTheTableComesBackWithItsColumns() throws IOException {
    EventPipeline files = new EventPipeline(folder);
    files.add(
        "1", files.change("t", "c", "{'id':1,'early':'x'}"), files.change("good", "c", "{'id':1}"));
    files.sync();
    files.add("2", files.change("good", "c", "{'id':2}"));
    files.sync();
    files.remove("1");

    Path metadata;
    try (Lake lake = files.load().lake().open()) {
      Table table = lake.catalog().loadTable(TableIdentifier.of("mill", "t"));
      String location = ((HasTableOperations) table).operations().current().metadataFileLocation();
      metadata = LocalFileIO.localPath(location).orElseThrow();
    }
    Path aside = Files.move(metadata, folder.resolve("aside"));
    files.add(
        "3", files.change("t", "c", "{'id':2,'late':7}"), files.change("good", "c", "{'id':3}"));

    assertThat(files.syncParking("mill.t")).contains("cannot be read");
    assertThat(files.rows("mill.good")).containsExactly("1", "2", "3");

    files.settings("commit: {interval: 20ms}\ntables: [{match: '*.*', key: id}]");
    IngestEngine engine = files.engine();
    CompletableFuture<Void> service =
        CompletableFuture.runAsync(engine::run, task -> new Thread(task).start());
    try {
      files.add("3", files.change("good", "c", "{'id':4}"));
      await(() -> service.isDone() || files.rows("mill.good").size() == 4);
      Files.move(aside, metadata);
      await(() -> service.isDone() || files.rows("mill.t").size() == 2);
    } finally {
      engine.control().stop();
      service.join();
    }
    assertThat(files.rows("mill.t")).containsExactly("1|x|null", "2|null|7");
  }

  private static void await(BooleanSupplier condition) {
    assertThat(Polling.until(condition, Duration.ofMinutes(2), Duration.ofMillis(50))).isTrue();
  }
}
