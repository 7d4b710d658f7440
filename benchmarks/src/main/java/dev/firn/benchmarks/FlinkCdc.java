package dev.firn.benchmarks;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.Set;

/** The whole process of the job in {@code benchmarks/flink}: Flink CDC into Iceberg's sink. */
final class FlinkCdc implements Contender {
  static final String MODULE = "benchmarks/flink";

  private static final String SLOT = "flink";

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

  @Override
  public Cost run(Phase phase) throws IOException, SQLException, InterruptedException {
    if (phase == Phase.COPY) {
      lake.delete();
    } else {
      lake.replaceWith(lakeAfterCopy);
      workload.copySlot(Workload.SLOT, SLOT);
    }
    Set<Path> before = lake.paths();
    Cost cost = meter.run("Flink", command(phase));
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

  private ProcessBuilder command(Phase phase) throws IOException {
    return FlinkProcess.command(
        MODULE,
        "dev.firn.benchmarks.flink.FlinkJob",
        "execution.checkpointing.interval=3s",
        "phase=" + phase,
        "events=" + phase.rows(workload),
        "port=" + workload.port(),
        "database=" + Workload.DATABASE,
        "publication=" + Workload.PUBLICATION,
        "slot=" + SLOT,
        "tables=" + String.join(",", workload.tables()),
        "key=" + workload.shape().keyType(),
        "lake=" + lake.root());
  }
}
