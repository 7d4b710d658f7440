package dev.firn.benchmarks;

import static java.util.stream.Collectors.joining;

import dev.firn.catalog.Lake;
import dev.firn.servers.LocalTrino;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** The median seconds that Trino takes to read every column of the same rows in two lakes. */
record TrinoScans(double maintained, double fresh) {
  private static final int WARM_UPS = 8;

  static TrinoScans measure(Path maintainedLake, Path freshLake, List<String> columns, int runs)
      throws SQLException {
    System.err.println("Scanning with Trino...");
    try (LocalTrino trino = LocalTrino.startForBenchmarks();
        Connection connection = trino.connect();
        Statement session = connection.createStatement()) {
      trino.addCatalog("maintained", Lake.trinoProperties(maintainedLake));
      trino.addCatalog("fresh", Lake.trinoProperties(freshLake));
      String checksum = "to_hex(checksum(ROW(%s)))".formatted(String.join(", ", columns));
      WrongResult.unlessEqual(
          "Trino's checksum of the maintained table",
          query(session, checksum, "maintained"),
          query(session, checksum, "fresh"));
      // The cheapest aggregate that needs every value, so that the scan is most of the time.
      String maxima = columns.stream().map(name -> "max(" + name + ")").collect(joining(", "));
      double[] maintained = new double[WARM_UPS + runs];
      double[] fresh = new double[WARM_UPS + runs];
      for (int run = 0; run < WARM_UPS + runs; run++) {
        maintained[run] = time(session, maxima, "maintained");
        fresh[run] = time(session, maxima, "fresh");
      }
      return new TrinoScans(median(maintained), median(fresh));
    }
  }

  private static double median(double[] seconds) {
    return new Samples(Arrays.stream(seconds).skip(WARM_UPS)).median();
  }

  private static double time(Statement session, String aggregates, String catalog)
      throws SQLException {
    long start = System.nanoTime();
    query(session, aggregates, catalog);
    return (System.nanoTime() - start) / 1e9;
  }

  /** Returns the first column. */
  private static List<String> query(Statement session, String aggregates, String catalog)
      throws SQLException {
    List<String> values = new ArrayList<>();
    try (ResultSet rows =
        session.executeQuery(
            "SELECT %s FROM %s.public.%s".formatted(aggregates, catalog, Workload.TABLE))) {
      while (rows.next()) {
        values.add(rows.getString(1));
      }
    }
    return values;
  }
}
