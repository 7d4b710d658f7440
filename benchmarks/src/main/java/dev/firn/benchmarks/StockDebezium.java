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
  private final Path output;

  StockDebezium(Workload workload, Meter meter) {
    this.workload = workload;
    this.meter = meter;
    this.output = meter.folder().resolve("debezium.out");
  }

  @Override
  public Cost run(Phase phase) throws IOException, SQLException, InterruptedException {
    if (phase == Phase.CHANGES) {
      workload.copySlot(Workload.SLOT, SLOT);
    }
    Cost cost =
        meter.run(
            "Debezium",
            Meter.java(
                    DebeziumCounter.class,
                    Integer.toString(workload.port()),
                    phase == Phase.COPY ? "initial" : "no_data")
                .redirectOutput(output.toFile()));
    workload.dropSlot(SLOT);
    return cost;
  }

  @Override
  public void check(Phase phase, Digest source) throws IOException {
    long tenth = workload.changes() / 10;
    Map<String, Long> expected =
        phase == Phase.COPY
            ? Map.of("r", source.rows())
            : Map.of("u", 7 * tenth, "c", 2 * tenth, "d", tenth);
    WrongResult.unlessEqual(
        "Debezium's count of each operation",
        Files.readString(output).strip(),
        new TreeMap<>(expected).toString());
  }
}
