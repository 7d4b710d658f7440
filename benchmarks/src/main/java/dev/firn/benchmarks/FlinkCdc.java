package dev.firn.benchmarks;

import static java.util.Objects.requireNonNull;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/** The whole process of the job in {@code benchmarks/flink}: Flink CDC into Iceberg's sink. */
final class FlinkCdc implements Contender {
  private static final String MODULE = "benchmarks/flink";
  private static final String SLOT = "flink";
  private static final List<String> JVM_OPTIONS =
      List.of(
          "-XX:+UseParallelGC",
          "-XX:-UsePerfData",
          "-Xmx4g",
          "--add-opens=java.base/java.util=ALL-UNNAMED",
          "--add-opens=java.base/java.lang=ALL-UNNAMED",
          "--add-opens=java.base/java.nio=ALL-UNNAMED",
          "-Djava.io.tmpdir=tmp",
          "-Duser.timezone=UTC",
          "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn");

  private final Workload workload;
  private final Meter meter;
  private final Tree lake;
  private final Tree lakeAfterCopy;

  FlinkCdc(Workload workload, Meter meter) throws IOException {
    this.workload = workload;
    this.meter = meter;
    Path folder = Files.createTempDirectory(meter.folder(), "flink");
    this.lake = new Tree(folder.resolve("lake"));
    this.lakeAfterCopy = new Tree(folder.resolve("saved"));
  }

  /** Compiles the job, which the default build leaves out because of its large downloads. */
  static void build(Meter meter) throws IOException, InterruptedException {
    System.err.println("Building the Flink job. The first build also downloads Flink.");
    String pom = checkout().resolve("pom.xml").toString();
    Path log = meter.folder().resolve("maven.out");
    ProcessBuilder maven =
        new ProcessBuilder(
                "mvn", "-B", "-q", "-f", pom, "-Dquick", "-Pflink-peer", "-pl", MODULE, "compile")
            .redirectErrorStream(true)
            .redirectOutput(log.toFile());
    if (meter.start(maven).waitFor() != 0) {
      throw new IOException("The Flink job did not build:\n" + Files.readString(log));
    }
  }

  @Override
  public Cost run(Phase phase) throws IOException, SQLException, InterruptedException {
    if (phase == Phase.COPY) {
      lake.delete();
    } else {
      lake.replaceWith(lakeAfterCopy);
      workload.copySlot(Workload.SLOT, SLOT);
    }
    Set<Path> before = lake.paths();
    Cost cost = meter.run("Flink", new ProcessBuilder(command(phase)));
    workload.dropSlot(SLOT);
    return cost.withWritten(lake.bytesBeyond(before));
  }

  @Override
  public void check(Phase phase, Digest source) {
    WrongResult.unlessEqual(
        "Flink's lake",
        Digests.ofLake(lake.root(), workload.tables(), UpsertedTable::digest),
        source);
  }

  @Override
  public void beforeChanges() throws IOException {
    lakeAfterCopy.replaceWith(lake);
  }

  private List<String> command(Phase phase) throws IOException {
    Path target = checkout().resolve(MODULE).resolve("target");
    String jars = Files.readString(target.resolve("flink.classpath")).strip();
    List<String> command = new ArrayList<>(List.of(Meter.JAVA));
    command.addAll(JVM_OPTIONS);
    command.addAll(
        List.of(
            "-cp",
            target.resolve("classes") + File.pathSeparator + jars,
            "dev.firn.benchmarks.flink.FlinkJob",
            "phase=" + phase,
            "events=" + phase.rows(workload),
            "port=" + workload.port(),
            "database=" + Workload.DATABASE,
            "publication=" + Workload.PUBLICATION,
            "slot=" + SLOT,
            "tables=" + String.join(",", workload.tables()),
            "key=" + workload.shape().keyType(),
            "lake=" + lake.root()));
    return command;
  }

  private static Path checkout() {
    return Path.of(
        requireNonNull(
            System.getProperty("firn.checkout"), "Start this with the firn script at the root"));
  }
}
