package dev.firn.benchmarks;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.benchmarks.contenders.BenchmarkPipeline;
import dev.firn.benchmarks.contenders.LogReaderKind;
import dev.firn.benchmarks.contenders.RunningService;
import dev.firn.benchmarks.measure.ProcessMeter;
import dev.firn.benchmarks.measure.Target;
import dev.firn.benchmarks.workload.PostgresWorkload;
import dev.firn.benchmarks.workload.RowChecksums;
import dev.firn.benchmarks.workload.WorkloadShape;
import dev.firn.catalog.Lake;
import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.function.ToLongFunction;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/**
 * Whether anything grows with a table's age. The service commits as fast as it can, under the
 * default retention, while updates keep the table at one size.
 */
@Command(
    name = "age",
    description = "Measure a commit's time, the metadata and the heap over thousands of commits.",
    showDefaultValues = true)
final class AgeBenchmark extends BenchmarkCommand {
  private static final int PARTS = 10;
  private static final long UPDATE_INTERVAL_MILLIS = 5;
  private static final long LOOK_INTERVAL_NANOS = TimeUnit.SECONDS.toNanos(1);
  private static final long STALL_NANOS = TimeUnit.MINUTES.toNanos(2);
  private static final double MB = 1e6;
  private static final Pattern HEAP_TOTAL = Pattern.compile("Total\\s+\\d+\\s+(\\d+)");

  /** The largest metadata file within a tenth of the commits, and the other sizes at its end. */
  private record Sizes(long metadataBytes, long files, long folderBytes, long heapBytes) {}

  @Option(names = "--commits", paramLabel = "N", description = "How many commits the table gets.")
  int commits = 10_000;

  /** When each snapshot was made, by its sequence number. */
  private final NavigableMap<Long, Long> commitMillis = new TreeMap<>();

  private final List<Sizes> parts = new ArrayList<>();
  private long updates;

  @Override
  void measure(ProcessMeter meter) throws IOException, SQLException, InterruptedException {
    requireAtLeast("--commits", commits, 100);
    try (PostgresWorkload workload =
        PostgresWorkload.load(WorkloadShape.STANDARD, PostgresWorkload.MIN_ROWS)) {
      System.out.printf(Locale.ROOT, "Age, interval: 10ms. %s.%n%n", machine(workload));
      System.out.println("  commits  ms each  metadata.json  folder: files  folder: MB  live heap");
      BenchmarkPipeline pipeline =
          new BenchmarkPipeline(workload, meter, LogReaderKind.DIRECT, "commit: {interval: 10ms}");
      pipeline.sync(workload.rows(), 0);
      try (RunningService service = pipeline.serve();
          Lake lake = Lake.embedded(pipeline.lake());
          Connection connection = workload.connect();
          Statement session = connection.createStatement()) {
        Table table = RowChecksums.table(lake, PostgresWorkload.TABLE);
        for (int part = 1; part <= PARTS; part++) {
          parts.add(updateUntil(end(part), table, session, service));
          print(part);
        }
        service.stop();
      }
      pipeline.firn("sync", 0);
      pipeline.check(workload.digest());
    }
    System.out.printf(
        "%n%s%n%s%n%s%n%s%n%s%n",
        Target.atMost(
            "The last tenth of the commits: times as long as the second",
            millisEach(PARTS) / millisEach(2),
            1.2),
        Target.atMost(
            "metadata.json at its largest: MB", max(0, PARTS, Sizes::metadataBytes) / MB, 1.6),
        growth("The metadata folder's files", Sizes::files),
        growth("The metadata folder's bytes", Sizes::folderBytes),
        growth("The live heap", Sizes::heapBytes));
  }

  private Sizes updateUntil(long sequence, Table table, Statement session, RunningService service)
      throws IOException, SQLException, InterruptedException {
    long metadataBytes = 0;
    long files = 0;
    long folderBytes = 0;
    long progressAt = System.nanoTime();
    TableMetadata metadata;
    do {
      for (long until = System.nanoTime() + LOOK_INTERVAL_NANOS; System.nanoTime() < until; ) {
        session.execute(
            "UPDATE %s SET qty = qty + 1 WHERE id = %d"
                .formatted(PostgresWorkload.TABLE, 1 + updates++ * 37 % PostgresWorkload.MIN_ROWS));
        Thread.sleep(UPDATE_INTERVAL_MILLIS);
      }
      service.requireAlive();
      metadata = ((HasTableOperations) table).operations().refresh();
      int known = commitMillis.size();
      metadata
          .snapshots()
          .forEach(each -> commitMillis.put(each.sequenceNumber(), each.timestampMillis()));
      progressAt = commitMillis.size() > known ? System.nanoTime() : progressAt;
      if (System.nanoTime() - progressAt > STALL_NANOS) {
        throw service.failure("stopped committing");
      }
      // A file that is deleted meanwhile has the length 0.
      File current = Path.of(URI.create(metadata.metadataFileLocation())).toFile();
      metadataBytes = Math.max(metadataBytes, current.length());
      if (metadata.lastSequenceNumber() >= sequence) {
        for (File file : Objects.requireNonNull(current.getParentFile().listFiles())) {
          files++;
          folderBytes += file.length();
        }
      }
    } while (metadata.lastSequenceNumber() < sequence);
    return new Sizes(metadataBytes, files, folderBytes, liveHeap(service));
  }

  /** What is left after a full collection. */
  private static long liveHeap(RunningService service) throws IOException, InterruptedException {
    String jcmd = Path.of(System.getProperty("java.home"), "bin", "jcmd").toString();
    Process process =
        new ProcessBuilder(jcmd, Long.toString(service.pid()), "GC.class_histogram")
            .redirectErrorStream(true)
            .start();
    String output = new String(process.getInputStream().readAllBytes(), UTF_8);
    Matcher total = HEAP_TOTAL.matcher(output);
    if (process.waitFor() != 0 || !total.find()) {
      throw new IOException("jcmd could not measure the service's heap: " + output.strip());
    }
    return Long.parseLong(total.group(1));
  }

  private void print(int part) {
    Sizes sizes = parts.get(part - 1);
    System.out.printf(
        Locale.ROOT,
        "  %,7d  %7.1f  %10.2f MB  %,13d  %10.1f  %6.1f MB%n",
        end(part),
        millisEach(part),
        sizes.metadataBytes / MB,
        sizes.files,
        sizes.folderBytes / MB,
        sizes.heapBytes / MB);
  }

  private long end(int part) {
    return (long) commits * part / PARTS;
  }

  private double millisEach(int part) {
    Map.Entry<Long, Long> first = Objects.requireNonNull(commitMillis.ceilingEntry(end(part - 1)));
    Map.Entry<Long, Long> last = Objects.requireNonNull(commitMillis.floorEntry(end(part)));
    return (double) (last.getValue() - first.getValue()) / (last.getKey() - first.getKey());
  }

  /** Each is a sawtooth, so the highest of several measurements are compared. */
  private Target growth(String subject, ToLongFunction<Sizes> figure) {
    return Target.atMost(
        subject + ": last fifth over the one before",
        (double) max(PARTS - 2, PARTS, figure) / max(PARTS - 4, PARTS - 2, figure),
        1.05);
  }

  private long max(int from, int to, ToLongFunction<Sizes> figure) {
    return parts.subList(from, to).stream().mapToLong(figure).max().orElseThrow();
  }
}
