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
 * @param source its keys beyond the type and the format
 */
record Machine(Path folder, String name, String yaml, String source) {

  Machine(Path folder, String name, String yaml) {
    this(folder, name, yaml, "path: in");
  }

  Machine withSource(String keys) {
    return new Machine(folder, name, yaml, keys);
  }

  PipelineSettings settings() {
    try {
      Files.createDirectories(folder.resolve("in"));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return PipelineFile.parse(
        """
        name: shop
        source: {type: files, format: debezium-json, %4$s}
        lake:
          catalog:
            type: jdbc
            uri: "jdbc:sqlite:%1$s/catalog.db?journal_mode=WAL&busy_timeout=30000"
            warehouse: "file://%1$s/lake"
        cache-dir: %2$s
        commit: {interval: 100ms}
        %3$s
        """
            .formatted(folder, name, yaml, source),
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
