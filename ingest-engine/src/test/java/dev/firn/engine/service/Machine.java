package dev.firn.engine.service;

import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.runtime.IngestEngine;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;

/**
 * One of several machines that share a catalog and a folder of events, and no file lock.
 *
 * @param yaml the pipeline file beyond its name, source and lake
 */
record Machine(Path folder, String name, String yaml) {
  PipelineSettings settings() {
    try {
      Files.createDirectories(folder.resolve("in"));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return PipelineFile.parse(
        """
        name: shop
        source: {type: files, path: in, format: debezium-json}
        lake:
          catalog:
            type: jdbc
            uri: "jdbc:sqlite:%1$s/catalog.db?journal_mode=WAL&busy_timeout=30000"
            warehouse: "file://%1$s/lake"
        cache-dir: %2$s
        commit: {interval: 100ms}
        %3$s
        """
            .formatted(folder, name, yaml),
        folder.resolve("firn.yaml"),
        Map.of());
  }

  IngestEngine engine() {
    return new IngestEngine(settings());
  }

  ServiceTable serviceTable() {
    return new ServiceTable(settings(), settings().lake()::open);
  }
}
