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
  private final LocalTrino trino;
  private final List<Path> lakes = new ArrayList<>();

  TrinoScans() {
    this(LocalTrino.startForBenchmarks());
  }

  /** Takes over a server, and closes it. */
  TrinoScans(LocalTrino trino) {
    this.trino = trino;
  }

  /** Works out aggregates over a lake's orders, and returns the first. */
  String aggregate(Path lake, String aggregates) throws SQLException {
    return first("SELECT " + aggregates + " FROM " + orders(lake));
  }

  /** The first value of a query that gives one row. */
  String first(String query) throws SQLException {
    try (Connection connection = trino.connect();
        Statement session = connection.createStatement();
        ResultSet rows = session.executeQuery(query)) {
      rows.next();
      String first = rows.getString(1);
      // Or closing would cancel a query that Trino has yet to finish.
      rows.next();
      return first;
    }
  }

  /** For each lake, the median seconds that it takes to read every column. The lakes take turns. */
  List<Double> time(List<Path> scanned, int warmUps, int runs) throws SQLException {
    return timeScans(scanned.stream().map(this::orders).toList(), warmUps, runs);
  }

  /** The same for any relations that have the columns of the orders. */
  List<Double> timeScans(List<String> relations, int warmUps, int runs) throws SQLException {
    System.err.println("Scanning with Trino...");
    // The cheapest aggregate that needs every value, so that the scan is most of the time.
    String maxima = Order.COLUMNS.stream().map(name -> "max(" + name + ")").collect(joining(", "));
    double[][] seconds = new double[relations.size()][warmUps + runs];
    for (int run = 0; run < warmUps + runs; run++) {
      for (int relation = 0; relation < relations.size(); relation++) {
        long start = System.nanoTime();
        first("SELECT " + maxima + " FROM " + relations.get(relation));
        seconds[relation][run] = (System.nanoTime() - start) / 1e9;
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

  private String orders(Path lake) {
    if (!lakes.contains(lake)) {
      trino.addCatalog("lake" + lakes.size(), new EmbeddedLake(lake).trinoProperties());
      lakes.add(lake);
    }
    return "lake%s.public.%s".formatted(lakes.indexOf(lake), PostgresWorkload.TABLE);
  }
}
