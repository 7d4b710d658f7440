package dev.firn.examples.support;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.stream.Stream;

/** Firn's plugin for Trino as {@code firn trino-config} sets it up: its jars, and its catalog. */
public record TrinoPlugin(List<Path> jars, Map<String, String> catalog) {
  /**
   * Runs the command for a pipeline.
   *
   * @param icebergCatalog the name in Trino of the pipeline's lake
   * @param folder gets the jars
   */
  public static TrinoPlugin install(Path pipelineFile, String icebergCatalog, Path folder)
      throws IOException, InterruptedException {
    Path plugins = Files.createDirectories(folder.resolve("plugin"));
    Path log = folder.resolve("trino-config.log");
    Process process =
        new ProcessBuilder(
                CheckoutCommand.launcher(),
                "trino-config",
                "--config=" + pipelineFile,
                "--plugin-dir=" + plugins,
                "--iceberg-catalog=" + icebergCatalog)
            .redirectError(log.toFile())
            .start();
    String output = new String(process.getInputStream().readAllBytes(), UTF_8);
    if (process.waitFor() != 0) {
      throw new IOException("firn trino-config failed:\n" + Files.readString(log));
    }
    Properties printed = new Properties();
    printed.load(new StringReader(output));
    Map<String, String> catalog = new HashMap<>();
    printed.stringPropertyNames().forEach(key -> catalog.put(key, printed.getProperty(key)));
    try (Stream<Path> jars = Files.list(plugins.resolve("firn"))) {
      return new TrinoPlugin(jars.sorted().toList(), catalog);
    }
  }

  /** The catalog's properties, with {@code system.changes} allowed for a table. */
  public Map<String, String> catalogAllowing(String table) {
    Map<String, String> properties = new HashMap<>(catalog);
    properties.put("firn.changes.allowed-tables", table);
    return properties;
  }
}
