package dev.firn.benchmarks.contenders;

import dev.firn.benchmarks.measure.ProcessCost;
import dev.firn.benchmarks.measure.ProcessMeter;
import dev.firn.benchmarks.measure.WrongResultException;
import dev.firn.benchmarks.workload.Phase;
import dev.firn.benchmarks.workload.PostgresWorkload;
import dev.firn.benchmarks.workload.RowChecksum;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.Map;
import java.util.TreeMap;

/** The whole process of {@link DebeziumCounter}, which writes nothing. */
final class StockDebezium implements Contender {
  static final String SLOT = "debezium";

  private final PostgresWorkload workload;
  private final ProcessMeter meter;
  private final Path output;

  StockDebezium(PostgresWorkload workload, ProcessMeter meter) {
    this.workload = workload;
    this.meter = meter;
    this.output = meter.folder().resolve("debezium.out");
  }

  @Override
  public ProcessCost run(Phase phase) throws IOException, SQLException, InterruptedException {
    if (phase == Phase.CHANGES) {
      workload.copySlot(PostgresWorkload.SLOT, SLOT);
    }
    ProcessCost cost =
        meter.run(
            "Debezium",
            ProcessMeter.java(
                    DebeziumCounter.class,
                    Integer.toString(workload.port()),
                    phase == Phase.COPY ? "initial" : "no_data")
                .redirectOutput(output.toFile()));
    workload.dropSlot(SLOT);
    return cost;
  }

  @Override
  public void check(Phase phase, RowChecksum source) throws IOException {
    long tenth = workload.changes() / 10;
    Map<String, Long> expected =
        phase == Phase.COPY
            ? Map.of("r", source.rows())
            : Map.of("u", 7 * tenth, "c", 2 * tenth, "d", tenth);
    WrongResultException.unlessEqual(
        "Debezium's count of each operation",
        Files.readString(output).strip(),
        new TreeMap<>(expected).toString());
  }
}
