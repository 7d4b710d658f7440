package dev.firn.benchmarks;

import dev.firn.examples.Scratch;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.ProcessBuilder.Redirect;
import java.sql.Connection;
import java.sql.SQLException;
import org.postgresql.PGConnection;

/** The time that PostgreSQL takes to emit the data at all: binary {@code COPY} to nowhere. */
final class Limit implements Contender {
  private final Workload workload;
  private final Meter meter;
  private final boolean psql = Scratch.isInstalled("psql");

  Limit(Workload workload, Meter meter) {
    this.workload = workload;
    this.meter = meter;
  }

  @Override
  public String name() {
    return "Limit: COPY to nowhere, " + (psql ? "psql" : "JDBC");
  }

  @Override
  public Cost copy(Digest table) throws IOException, SQLException, InterruptedException {
    return discard("orders");
  }

  @Override
  public Cost changes(Digest table) throws IOException, SQLException, InterruptedException {
    return discard(
        """
        (SELECT data FROM pg_logical_slot_peek_binary_changes(
          '%s', NULL, NULL, 'proto_version', '1', 'publication_names', '%s'))
        """
            .formatted(Workload.SLOT, Workload.PUBLICATION));
  }

  private Cost discard(String rows) throws IOException, SQLException, InterruptedException {
    String sql = "COPY " + rows + " TO STDOUT (FORMAT binary)";
    if (psql) {
      return meter.run(
          "psql",
          new ProcessBuilder("psql", "-X", "-d", workload.url(), "-c", sql)
              .redirectOutput(Redirect.DISCARD));
    }
    long start = System.nanoTime();
    try (Connection connection = workload.connect()) {
      connection
          .unwrap(PGConnection.class)
          .getCopyAPI()
          .copyOut(sql, OutputStream.nullOutputStream());
    }
    return new Cost((System.nanoTime() - start) / 1e9, Double.NaN, Double.NaN);
  }
}
