package com.example;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.engine.Pipeline;
import dev.firn.engine.RunningPipeline;
import dev.firn.engine.SyncResult;
import dev.firn.feed.TableRows;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.apache.iceberg.catalog.TableIdentifier;

/** Copies a database into ./lake, follows it until Enter is pressed, and prints one table. */
public final class Embedded {
  private static final String PIPELINE =
      """
      name: embedded
      source:
        type: postgres
        url: ${URL}
        password: ${PGPASSWORD:-}
      lake:
        path: ./lake
      commit:
        interval: 1s
      """;

  private Embedded() {}

  public static void main(String[] arguments) throws IOException {
    if (arguments.length != 2) {
      System.err.println("Usage: java -jar embedded.jar postgresql://USER@HOST/DATABASE TABLE");
      System.exit(2);
    }
    try {
      Map<String, String> variables = new HashMap<>(System.getenv());
      variables.put("URL", arguments[0]);
      Pipeline pipeline = Pipeline.parse(PIPELINE, Path.of("."), variables);
      SyncResult result = pipeline.sync();
      System.out.println("Copied " + result.rowsCopied() + " rows. Press Enter to stop following.");

      try (RunningPipeline running = pipeline.start()) {
        System.in.read();
      }

      try (Lake lake = pipeline.openLake()) {
        TableRows.current(lake.catalog().loadTable(TableIdentifier.parse(arguments[1])))
            .forEachRow(System.out::println);
      }
    } catch (FirnException e) {
      System.err.println(e.getMessage());
      System.exit(1);
    }
  }
}
