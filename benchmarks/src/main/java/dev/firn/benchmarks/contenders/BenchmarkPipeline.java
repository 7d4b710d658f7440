package dev.firn.benchmarks.contenders;

import dev.firn.benchmarks.measure.FolderTree;
import dev.firn.benchmarks.measure.ProcessCost;
import dev.firn.benchmarks.measure.ProcessMeter;
import dev.firn.benchmarks.measure.WrongResultException;
import dev.firn.benchmarks.workload.PostgresWorkload;
import dev.firn.benchmarks.workload.RowChecksum;
import dev.firn.benchmarks.workload.RowChecksums;
import dev.firn.benchmarks.workload.WorkloadShape;
import dev.firn.examples.support.CheckoutCommand;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;

/** A pipeline of Firn's on a workload: its file, its lake and cache, and the commands on them. */
public final class BenchmarkPipeline {
  private static final String FILE =
      """
      name: %s
      source: {type: postgres, url: "%s", reader: %s}
      lake: {path: state/lake}
      cache-dir: state/cache
      """;

  private static final AtomicInteger CREATED = new AtomicInteger();

  private final PostgresWorkload workload;
  private final ProcessMeter meter;
  private final String name;
  private final Path folder;
  private String launcher = CheckoutCommand.launcher();
  private String jvmOptions = "";

  /** Takes further lines for the pipeline file. */
  public BenchmarkPipeline(
      PostgresWorkload workload, ProcessMeter meter, LogReaderKind reader, String... settings)
      throws IOException {
    this.workload = workload;
    this.meter = meter;
    this.name = "benchmark_" + CREATED.incrementAndGet();
    this.folder = Files.createDirectory(meter.folder().resolve(name));
    Files.writeString(
        file(), FILE.formatted(name, workload.url(), reader) + String.join("\n", settings));
  }

  /** Runs each reader once, untimed: Firn's first start prepares the later ones. */
  public static void warmUp(ProcessMeter meter, List<LogReaderKind> readers)
      throws IOException, SQLException, InterruptedException {
    if (readers.isEmpty()) {
      return;
    }
    try (PostgresWorkload workload =
        PostgresWorkload.load(WorkloadShape.STANDARD, PostgresWorkload.MIN_ROWS)) {
      BenchmarkPipeline first = new BenchmarkPipeline(workload, meter, readers.get(0));
      first.sync(workload.rows(), 0);
      for (LogReaderKind reader : readers) {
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

  public void limitHeap(String size) {
    jvmOptions = "-Xmx" + size;
  }

  public Path file() {
    return folder.resolve("firn.yaml");
  }

  public Path lake() {
    return state().root().resolve("lake");
  }

  public FolderTree cache() {
    return new FolderTree(state().root().resolve("cache"));
  }

  String slot() {
    return "firn_" + name;
  }

  /** Runs {@code firn sync}, which must report that it did just so much. */
  public ProcessCost sync(long copied, long changes) throws IOException, InterruptedException {
    FolderTree lake = new FolderTree(lake());
    Set<Path> before = lake.paths();
    ProcessCost cost = firn("sync", 0);
    // A second copy would also end in an equal table, without reading a change.
    WrongResultException.unlessEqual(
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
  public RunningService serve() throws IOException {
    return new RunningService(meter.start(command("run")));
  }

  public ProcessCost firn(String command, int status) throws IOException, InterruptedException {
    return meter.run("firn " + command, command(command), status);
  }

  /** What the last command printed. */
  List<String> output() throws IOException {
    return Files.readAllLines(outputFile());
  }

  public void check(RowChecksum source) {
    WrongResultException.unlessEqual(
        "Firn's lake", RowChecksums.ofLake(lake(), workload.tables()), source);
  }

  /** Remembers the slot, the lake and the cache as they are. */
  public void save() throws IOException, SQLException, InterruptedException {
    workload.copySlot(slot(), "saved_" + name);
    saved().replaceWith(state());
  }

  public void restore() throws IOException, SQLException, InterruptedException {
    workload.copySlot("saved_" + name, slot());
    state().replaceWith(saved());
  }

  /** Leaves nothing in the source or on disk, so that the next sync copies. */
  public void remove() throws IOException, InterruptedException {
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

  private Path outputFile() {
    return folder.resolve("firn.out");
  }

  private FolderTree state() {
    return new FolderTree(folder.resolve("state"));
  }

  private FolderTree saved() {
    return new FolderTree(folder.resolve("saved"));
  }
}
