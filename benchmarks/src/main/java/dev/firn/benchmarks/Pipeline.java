package dev.firn.benchmarks;

import dev.firn.examples.internal.CheckoutCommand;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;

/** A pipeline of Firn's on a workload: its file, its lake and cache, and the commands on them. */
final class Pipeline {
  private static final String FILE =
      """
      name: %s
      source: {type: postgres, url: "%s", reader: %s}
      lake: {path: state/lake}
      cache-dir: state/cache
      """;

  private static final AtomicInteger CREATED = new AtomicInteger();

  private final Workload workload;
  private final Meter meter;
  private final String name;
  private final Path folder;
  private String launcher = CheckoutCommand.launcher();
  private String jvmOptions = "";

  /** Takes further lines for the pipeline file. */
  Pipeline(Workload workload, Meter meter, Reader reader, String... settings) throws IOException {
    this.workload = workload;
    this.meter = meter;
    this.name = "benchmark_" + CREATED.incrementAndGet();
    this.folder = Files.createDirectory(meter.folder().resolve(name));
    Files.writeString(
        file(), FILE.formatted(name, workload.url(), reader) + String.join("\n", settings));
  }

  /** Runs each reader once, untimed: Firn's first start prepares the later ones. */
  static void warmUp(Meter meter, List<Reader> readers)
      throws IOException, SQLException, InterruptedException {
    if (readers.isEmpty()) {
      return;
    }
    try (Workload workload = Workload.load(Shape.STANDARD, Part.FEWEST_ROWS)) {
      Pipeline first = new Pipeline(workload, meter, readers.get(0));
      first.sync(workload.rows(), 0);
      for (Reader reader : readers) {
        Files.writeString(first.file(), FILE.formatted(first.name, workload.url(), reader));
        workload.change();
        first.sync(0, workload.changes());
      }
    }
  }

  /** Has another build of Firn run the commands. */
  void runWith(Path otherLauncher) {
    launcher = otherLauncher.toString();
  }

  void limitHeap(String size) {
    jvmOptions = "-Xmx" + size;
  }

  Path lake() {
    return state().root().resolve("lake");
  }

  Tree cache() {
    return new Tree(state().root().resolve("cache"));
  }

  String slot() {
    return "firn_" + name;
  }

  /** Runs {@code firn sync}, which must report that it did just so much. */
  Cost sync(long copied, long changes) throws IOException, InterruptedException {
    Tree lake = new Tree(lake());
    Set<Path> before = lake.paths();
    Cost cost = firn("sync", 0);
    // A second copy would also end in an equal table, without reading a change.
    WrongResult.unlessEqual(
        "Firn's report",
        output().stream()
            .filter(line -> line.contains("rows copied"))
            .map(line -> line.replaceFirst(".*: ", "").replaceFirst("applied.*", "applied"))
            .toList(),
        List.of(
            String.format(Locale.ROOT, "%,d rows copied, %,d changes applied", copied, changes)));
    return cost.withWritten(lake.bytesBeyond(before));
  }

  /** Starts {@code firn run}. */
  Service serve() throws IOException {
    return new Service(meter.start(command("run")));
  }

  Cost firn(String command, int status) throws IOException, InterruptedException {
    return meter.run("firn " + command, command(command), status);
  }

  /** What the last command printed. */
  List<String> output() throws IOException {
    return Files.readAllLines(outputFile());
  }

  void check(Digest source) {
    WrongResult.unlessEqual("Firn's lake", Digests.ofLake(lake(), workload.tables()), source);
  }

  /** Remembers the slot, the lake and the cache as they are. */
  void save() throws IOException, SQLException, InterruptedException {
    workload.copySlot(slot(), "saved_" + name);
    saved().replaceWith(state());
  }

  void restore() throws IOException, SQLException, InterruptedException {
    workload.copySlot("saved_" + name, slot());
    state().replaceWith(saved());
  }

  /** Leaves nothing in the source or on disk, so that the next sync copies. */
  void remove() throws IOException, InterruptedException {
    if (Files.exists(state().root())) {
      firn("detach", 0);
      state().delete();
    }
  }

  private ProcessBuilder command(String command) {
    ProcessBuilder process =
        new ProcessBuilder(launcher, command, "-c", file().toString())
            .redirectOutput(outputFile().toFile());
    process.environment().merge("FIRN_OPTS", jvmOptions, (theirs, ours) -> theirs + " " + ours);
    return process;
  }

  private Path file() {
    return folder.resolve("firn.yaml");
  }

  private Path outputFile() {
    return folder.resolve("firn.out");
  }

  private Tree state() {
    return new Tree(folder.resolve("state"));
  }

  private Tree saved() {
    return new Tree(folder.resolve("saved"));
  }
}
