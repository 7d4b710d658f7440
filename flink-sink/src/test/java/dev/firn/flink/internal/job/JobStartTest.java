package dev.firn.flink.internal.job;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.storage.LocalFileIO;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.runtime.IngestEngine;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class JobStartTest {
  @TempDir Path folder;

  @Test
  void refusesATableThatMissedEventsWhichTheLogHasSinceLost() throws IOException {
    Files.createDirectory(folder.resolve("in"));
    Path first = writeEvent("1", "c");
    PipelineSettings settings = settings("mill.a");
    new IngestEngine(settings).sync();
    assertThat(JobStart.of(settings).unwritten()).isEmpty();

    Path second = writeEvent("2", "u");
    try (Lake lake = settings.lake().open()) {
      Table table = lake.catalog().loadTable(TableIdentifier.of("mill", "a"));
      String location = table.currentSnapshot().manifestListLocation();
      Path file = LocalFileIO.localPath(location).orElseThrow();
      byte[] whole = Files.readAllBytes(file);
      Files.write(file, new byte[whole.length]);
      new IngestEngine(settings).sync();
      assertThat(CheckpointTable.last(lake, "events").orElseThrow().absenceOf("mill.a"))
          .isPresent();
      Files.write(file, whole);
    }
    Files.delete(first);
    Files.delete(second);

    assertThatThrownBy(() -> JobStart.of(settings))
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContainingAll("passed events of mill.a", "firn sync");
    assertThat(new IngestEngine(settings).sync().parked()).containsOnlyKeys("mill.a");
    assertThat(JobStart.of(settings).unwritten()).isEmpty();
  }

  @Test
  void refusesATableWhoseEventsWereSkippedWhileItHadNoRule() throws IOException {
    Files.createDirectory(folder.resolve("in"));
    Path first = writeEvent("1", "c");
    new IngestEngine(settings("mill.a")).sync();
    Path second = writeEvent("2", "u");
    new IngestEngine(settings("mill.b")).sync();
    Files.delete(first);
    Files.delete(second);

    assertThatThrownBy(() -> JobStart.of(settings("mill.a")))
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContainingAll("passed events of mill.a", "firn sync");
  }

  private PipelineSettings settings(String table) {
    return PipelineFile.parse(
        """
        name: events
        source: {type: files, path: in, format: debezium-json}
        lake: {path: lake}
        tables: [{match: %s, key: id}]
        """
            .formatted(table),
        folder.resolve("firn.yaml"),
        Map.of());
  }

  private Path writeEvent(String file, String op) throws IOException {
    return Files.writeString(
        folder.resolve("in").resolve(file),
        """
        {"after":{"id":1,"n":%s},"source":{"db":"mill","table":"a"},"op":"%s","ts_ms":%1$s}
        """
            .formatted(file, op));
  }
}
