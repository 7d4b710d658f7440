package dev.firn.benchmarks;

import static java.util.stream.Collectors.joining;

import dev.firn.benchmarks.measure.Samples;
import dev.firn.benchmarks.workload.Order;
import dev.firn.benchmarks.workload.PostgresWorkload;
import dev.firn.catalog.embedded.EmbeddedLake;
import dev.firn.servers.LocalTrino;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** A Trino of its own, which reads the orders of several lakes. */
final class TrinoScans implements AutoCloseable {
  private final LocalTrino trino = LocalTrino.startForBenchmarks();
  private final List<Path> lakes = new ArrayList<>();

  /** Works out aggregates over a lake's orders, and returns the first. */
  String aggregate(Path lake, String aggregates) throws SQLException {
    if (!lakes.contains(lake)) {
      trino.addCatalog("lake" + lakes.size(), new EmbeddedLake(lake).trinoProperties());
      lakes.add(lake);
    }
    try (Connection connection = trino.connect();
        Statement session = connection.createStatement();
        ResultSet rows =
            session.executeQuery(
                "SELECT %s FROM lake%s.public.%s"
                    .formatted(aggregates, lakes.indexOf(lake), PostgresWorkload.TABLE))) {
      rows.next();
      String first = rows.getString(1);
      // Or closing would cancel a query that Trino has yet to finish.
      rows.next();
      return first;
    }
  }

  /** For each lake, the median seconds that it takes to read every column. The lakes take turns. */
  List<Double> time(List<Path> scanned, int warmUps, int runs) throws SQLException {
    System.err.println("Scanning with Trino...");
    // The cheapest aggregate that needs every value, so that the scan is most of the time.
    String maxima = Order.COLUMNS.stream().map(name -> "max(" + name + ")").collect(joining(", "));
    double[][] seconds = new double[scanned.size()][warmUps + runs];
    for (int run = 0; run < warmUps + runs; run++) {
      for (int lake = 0; lake < scanned.size(); lake++) {
        long start = System.nanoTime();
        aggregate(scanned.get(lake), maxima);
        seconds[lake][run] = (System.nanoTime() - start) / 1e9;
      }
    }
    return Arrays.stream(seconds)
        .map(all -> new Samples(Arrays.stream(all).skip(warmUps)).median())
        .toList();
  }

  @Override
  public void close() {
    trino.close();
  }
}
