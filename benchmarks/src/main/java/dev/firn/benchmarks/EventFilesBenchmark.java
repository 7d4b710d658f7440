package dev.firn.benchmarks;

import dev.firn.benchmarks.contenders.TokenScan;
import dev.firn.benchmarks.measure.FolderTree;
import dev.firn.benchmarks.measure.ProcessCost;
import dev.firn.benchmarks.measure.ProcessMeter;
import dev.firn.benchmarks.measure.Target;
import dev.firn.benchmarks.measure.WrongResultException;
import dev.firn.benchmarks.workload.EventFiles;
import dev.firn.benchmarks.workload.PostgresWorkload;
import dev.firn.benchmarks.workload.RowChecksum;
import dev.firn.benchmarks.workload.RowChecksums;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** What a sync of event files costs, beside only splitting them into tokens. */
@Command(
    name = "events",
    description = "Time a sync of debezium-json files, beside a bare Jackson token scan of them.",
    showDefaultValues = true)
final class EventFilesBenchmark extends BenchmarkCommand {
  private static final double A_THIRD = 0.334;
  private static final String FILE =
      """
      name: events
      source: {type: files, path: in, format: debezium-json}
      lake: {path: state/lake}
      cache-dir: state/cache
      tables: [{match: public.orders, key: [id]}]
      """;

  /** Whether each event has its schema, which is Debezium's default. */
  enum Form {
    SCHEMA,
    PLAIN
  }

  @Option(
      names = "--events",
      paramLabel = "N",
      description =
          "Events without a schema. A sixth as many have one, as they are six times as large.")
  int events = 3_000_000;

  @Option(names = "--runs", paramLabel = "N", description = "How many runs to take the median of.")
  int runs = 1;

  @Option(
      names = "--forms",
      paramLabel = "NAME",
      split = ",",
      description = "Any of ${COMPLETION-CANDIDATES}.")
  List<Form> forms = List.of(Form.values());

  @Mixin BaselineOption baseline = new BaselineOption();

  @Override
  void measure(ProcessMeter meter) throws IOException, InterruptedException {
    requireAtLeast("--events", events, PostgresWorkload.MIN_ROWS);
    requireAtLeast("--runs", runs, 1);

    // Firn's first start prepares the later ones.
    sync(
        meter,
        thisBuild(),
        PostgresWorkload.MIN_ROWS,
        write(meter, PostgresWorkload.MIN_ROWS, Form.SCHEMA),
        true);
    System.out.printf(
        Locale.ROOT,
        "Event files. Java %d, %d processors. Whole processes, from a cold start; medians of %d"
            + " run(s).%n",
        Runtime.version().feature(),
        Runtime.getRuntime().availableProcessors(),
        runs);
    for (Form form : forms) {
      compare(meter, form == Form.SCHEMA ? events / 6 : events, form);
    }
    System.out.println("\nEach run's lake had every value that the events leave.");
  }

  private void compare(ProcessMeter meter, int count, Form form)
      throws IOException, InterruptedException {
    Path other = baseline.launcher(this).orElse(null);
    RowChecksum expected = write(meter, count, form);
    List<ProcessCost> scans = new ArrayList<>();
    List<ProcessCost> syncs = new ArrayList<>();
    List<ProcessCost> baselineRuns = new ArrayList<>();
    List<ProcessCost> bare = new ArrayList<>();
    for (int run = 0; run < runs; run++) {
      scans.add(noted("token scan", scan(meter, count)));
      syncs.add(noted("sync", sync(meter, thisBuild(), count, expected, true)));
      if (other != null) {
        baselineRuns.add(noted("baseline", sync(meter, other, count, expected, true)));
      }
      bare.add(noted("sync without maintenance", sync(meter, thisBuild(), count, expected, false)));
    }
    System.out.printf(
        Locale.ROOT,
        "%n%,d events %s a schema, %,d MB%n",
        count,
        form == Form.SCHEMA ? "with" : "without",
        input(meter).bytes() >> 20);
    print("Jackson token scan", ProcessCost.median(scans), count);
    print("firn sync", ProcessCost.median(syncs), count);
    print("firn sync, no maintenance", ProcessCost.median(bare), count);
    BaselineOption.printRatio(syncs, baselineRuns);
    double scan = ProcessCost.median(scans).wallSeconds();
    System.out.println(
        Target.atLeast(
            "Firn's rate, as a share of the scan's",
            scan / ProcessCost.median(syncs).wallSeconds(),
            A_THIRD));
    System.out.println(
        Target.atLeast(
            "The same without the compaction that ends a sync",
            scan / ProcessCost.median(bare).wallSeconds(),
            A_THIRD));
  }

  private static RowChecksum write(ProcessMeter meter, int count, Form form) throws IOException {
    input(meter).delete();
    return EventFiles.write(Files.createDirectory(input(meter).root()), count, form == Form.SCHEMA);
  }

  private static ProcessCost scan(ProcessMeter meter, int count)
      throws IOException, InterruptedException {
    Path output = meter.folder().resolve("scan.out");
    ProcessCost cost =
        meter.run(
            "The token scan",
            ProcessMeter.java(TokenScan.class, input(meter).root().toString())
                .redirectOutput(output.toFile()));
    WrongResultException.unlessEqual(
        "The events that the scan counted",
        Files.readString(output).split(" ", -1)[0],
        Integer.toString(count));
    return cost;
  }

  private static ProcessCost sync(
      ProcessMeter meter, Path launcher, int count, RowChecksum expected, boolean maintains)
      throws IOException, InterruptedException {
    FolderTree state = new FolderTree(meter.folder().resolve("state"));
    Path output = meter.folder().resolve("firn.out");
    state.delete();
    Files.writeString(
        meter.folder().resolve("firn.yaml"), FILE + "maintenance: {enabled: " + maintains + "}");
    ProcessCost cost = meter.sync(launcher, output);
    WrongResultException.unlessEqual(
        "Whether Firn reported every event",
        Files.readString(output)
            .contains(String.format(Locale.ROOT, " %,d changes applied", count)),
        true);
    WrongResultException.unlessEqual(
        "Firn's lake",
        RowChecksums.ofLake(state.root().resolve("lake"), List.of(PostgresWorkload.TABLE)),
        expected);
    return cost;
  }

  private static Path thisBuild() {
    return Path.of(launcher());
  }

  private static FolderTree input(ProcessMeter meter) {
    return new FolderTree(meter.folder().resolve("in"));
  }

  private static void print(String who, ProcessCost cost, int count) {
    System.out.printf(
        Locale.ROOT,
        "  %-26s %7.2f s wall %7.2f s CPU %,6.0f MB peak %,11.0f events/s%n",
        who,
        cost.wallSeconds(),
        cost.cpuSeconds(),
        cost.peakBytes() / (1 << 20),
        count / cost.wallSeconds());
  }
}
