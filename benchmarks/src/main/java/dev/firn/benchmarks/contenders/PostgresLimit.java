package dev.firn.benchmarks.contenders;

import dev.firn.benchmarks.measure.ProcessCost;
import dev.firn.benchmarks.measure.ProcessMeter;
import dev.firn.benchmarks.measure.WrongResultException;
import dev.firn.benchmarks.workload.Phase;
import dev.firn.benchmarks.workload.PostgresWorkload;
import dev.firn.benchmarks.workload.RowChecksum;
import dev.firn.examples.support.Scratch;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import org.postgresql.PGConnection;

/** The time that PostgreSQL takes to emit the data at all: binary {@code COPY} to nowhere. */
final class PostgresLimit implements Contender {
  private static final String LOGGED_ROWS =
      """
      (SELECT data FROM pg_logical_slot_peek_binary_changes(
        '%s', NULL, NULL, 'proto_version', '1', 'publication_names', '%s')
       WHERE get_byte(data, 0) IN (ascii('I'), ascii('U'), ascii('D')))
      """
          .formatted(PostgresWorkload.SLOT, PostgresWorkload.PUBLICATION);

  private final PostgresWorkload workload;
  private final ProcessMeter meter;
  private long emitted;

  PostgresLimit(PostgresWorkload workload, ProcessMeter meter) {
    this.workload = workload;
    this.meter = meter;
  }

  @Override
  public ProcessCost run(Phase phase) throws IOException, SQLException, InterruptedException {
    List<String> copies =
        (phase == Phase.COPY ? workload.tables() : List.of(LOGGED_ROWS))
            .stream().map(rows -> "COPY " + rows + " TO STDOUT (FORMAT binary)").toList();
    return Scratch.isInstalled("psql") ? withPsql(copies) : withJdbc(copies);
  }

  /** It keeps no values, so only their number can be wrong. */
  @Override
  public void check(Phase phase, RowChecksum source) {
    WrongResultException.unlessEqual("The rows that COPY emitted", emitted, phase.rows(workload));
  }

  private ProcessCost withPsql(List<String> copies) throws IOException, InterruptedException {
    List<String> script = new ArrayList<>();
    for (String copy : copies) {
      script.add(copy + " \\g /dev/null");
    }
    Path input = Files.write(meter.folder().resolve("limit.sql"), script);
    Path output = meter.folder().resolve("limit.out");
    ProcessCost cost =
        meter.run(
            "psql",
            new ProcessBuilder("psql", "-X", "-v", "ON_ERROR_STOP=1", "-d", workload.url())
                .redirectInput(input.toFile())
                .redirectOutput(output.toFile()));
    emitted =
        Files.readAllLines(output).stream()
            .mapToLong(line -> Long.parseLong(line.replace("COPY ", "")))
            .sum();
    return cost;
  }

  private ProcessCost withJdbc(List<String> copies) throws IOException, SQLException {
    long start = System.nanoTime();
    emitted = 0;
    try (Connection connection = workload.connect()) {
      for (String copy : copies) {
        emitted +=
            connection
                .unwrap(PGConnection.class)
                .getCopyAPI()
                .copyOut(copy, OutputStream.nullOutputStream());
      }
    }
    return new ProcessCost((System.nanoTime() - start) / 1e9, Double.NaN, Double.NaN, Double.NaN);
  }
}
