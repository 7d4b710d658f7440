package dev.firn.benchmarks;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.Map;
import java.util.TreeMap;

/** The whole process of {@link DebeziumCounter}, which writes nothing. */
final class StockDebezium implements Contender {
  static final String SLOT = "debezium";

  private final Workload workload;
  private final Meter meter;

  StockDebezium(Workload workload, Meter meter) {
    this.workload = workload;
    this.meter = meter;
  }

  @Override
  public String name() {
    return "Debezium, into a counter";
  }

  @Override
  public Cost copy(Digest table) throws IOException, SQLException, InterruptedException {
    return count("initial", Map.of("r", table.rows()));
  }

  @Override
  public Cost changes(Digest table) throws IOException, SQLException, InterruptedException {
    workload.copySlot(Workload.SLOT, SLOT);
    long tenth = workload.changes() / 10;
    return count("no_data", Map.of("u", 7 * tenth, "c", 2 * tenth, "d", tenth));
  }

  private Cost count(String snapshotMode, Map<String, Long> expected)
      throws IOException, SQLException, InterruptedException {
    Path output = meter.folder().resolve("debezium.out");
    Cost cost =
        meter.run(
            "Debezium",
            new ProcessBuilder(
                    Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                    "-XX:+UseParallelGC",
                    "-XX:-UsePerfData",
                    "-cp",
                    System.getProperty("java.class.path"),
                    DebeziumCounter.class.getName(),
                    Integer.toString(workload.port()),
                    snapshotMode)
                .redirectOutput(output.toFile()));
    workload.dropSlot(SLOT);
    WrongResult.unlessEqual(
        "Debezium's count of each operation",
        Files.readString(output).strip(),
        new TreeMap<>(expected).toString());
    return cost;
  }
}
