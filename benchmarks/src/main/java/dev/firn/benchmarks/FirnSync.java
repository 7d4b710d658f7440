package dev.firn.benchmarks;

import dev.firn.examples.CheckoutCommand;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/** The whole process of {@code firn sync}, with the default settings. */
final class FirnSync implements Contender {
  private static final int DIFFERENCES_FOUND = 4;
  private static final String SLOT = "firn_benchmark";
  private static final String SAVED_SLOT = "after_copy";
  private static final String PIPELINE =
      """
      name: benchmark
      source: {type: postgres, url: "%s"}
      lake: {path: state/lake}
      cache-dir: state/cache
      """;

  private final Workload workload;
  private final Meter meter;
  private final Path state;
  private final Path savedState;

  FirnSync(Workload workload, Meter meter) throws IOException {
    this.workload = workload;
    this.meter = meter;
    this.state = Files.createDirectory(meter.folder().resolve("state"));
    this.savedState = meter.folder().resolve("state-after-copy");
    Files.writeString(meter.folder().resolve("firn.yaml"), PIPELINE.formatted(workload.url()));
  }

  @Override
  public String name() {
    return "Firn sync, into Iceberg";
  }

  @Override
  public Cost copy(Digest table) throws IOException, InterruptedException {
    firn("detach", 0);
    delete(state);
    return sync(workload.rows(), 0, table);
  }

  @Override
  public void beforeChanges() throws IOException, SQLException, InterruptedException {
    workload.copySlot(SLOT, SAVED_SLOT);
    duplicate(state, savedState);
  }

  @Override
  public Cost changes(Digest table) throws IOException, SQLException, InterruptedException {
    workload.copySlot(SAVED_SLOT, SLOT);
    delete(state);
    duplicate(savedState, state);
    return sync(0, workload.changes(), table);
  }

  /**
   * Has {@code firn verify} find one changed cell, so many times. The pipeline is spent after that.
   */
  List<Cost> verify(int runs) throws IOException, SQLException, InterruptedException {
    long id = workload.changeCellBehind(SLOT);
    List<Cost> costs = new ArrayList<>();
    for (int run = 0; run < runs; run++) {
      costs.add(firn("verify", DIFFERENCES_FOUND));
      WrongResult.unlessEqual(
          "What verify found",
          Files.readAllLines(output()).stream().skip(1).map(String::strip).toList(),
          List.of("changed: id=" + id));
    }
    return costs;
  }

  private Cost sync(long copied, long changes, Digest table)
      throws IOException, InterruptedException {
    Cost cost = firn("sync", 0);
    // A second copy would also end in an equal table, without reading a change.
    WrongResult.unlessEqual(
        "Firn's report",
        Files.readString(output()).replaceFirst(".*: ", "").strip(),
        String.format(Locale.ROOT, "%,d rows copied, %,d changes applied.", copied, changes));
    WrongResult.unlessEqual("Firn's lake", Digest.ofLake(state.resolve("lake")), table);
    return cost;
  }

  private Cost firn(String command, int status) throws IOException, InterruptedException {
    return meter.run(
        "firn " + command,
        new ProcessBuilder(CheckoutCommand.launcher(), command).redirectOutput(output().toFile()),
        status);
  }

  private Path output() {
    return meter.folder().resolve("firn.out");
  }

  private static void duplicate(Path from, Path to) throws IOException {
    try (Stream<Path> tree = Files.walk(from)) {
      for (Path path : tree.toList()) {
        Files.copy(path, to.resolve(from.relativize(path)), StandardCopyOption.COPY_ATTRIBUTES);
      }
    }
  }

  private static void delete(Path folder) throws IOException {
    try (Stream<Path> tree = Files.walk(folder)) {
      for (Path path : tree.sorted(Comparator.reverseOrder()).toList()) {
        Files.delete(path);
      }
    }
  }
}
