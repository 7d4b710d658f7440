package dev.firn.benchmarks.contenders;

import dev.firn.benchmarks.measure.FolderTree;
import dev.firn.benchmarks.measure.ProcessCost;
import dev.firn.benchmarks.measure.ProcessMeter;
import dev.firn.benchmarks.measure.WrongResultException;
import dev.firn.benchmarks.workload.Phase;
import dev.firn.benchmarks.workload.PostgresWorkload;
import dev.firn.benchmarks.workload.RowChecksum;
import dev.firn.benchmarks.workload.RowChecksums;
import dev.firn.benchmarks.workload.UpsertedTable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.Set;

/** The whole process of the job in {@code benchmarks/flink}: Flink CDC into Iceberg's sink. */
public final class FlinkCdc implements Contender {
  public static final String MODULE = "benchmarks/flink";

  private static final String SLOT = "flink";

  private final PostgresWorkload workload;
  private final ProcessMeter meter;
  private final FolderTree lake;
  private final FolderTree lakeAfterCopy;

  FlinkCdc(PostgresWorkload workload, ProcessMeter meter) throws IOException {
    this.workload = workload;
    this.meter = meter;
    Path folder = Files.createTempDirectory(meter.folder(), "flink");
    this.lake = new FolderTree(folder.resolve("lake"));
    this.lakeAfterCopy = new FolderTree(folder.resolve("saved"));
  }

  @Override
  public ProcessCost run(Phase phase) throws IOException, SQLException, InterruptedException {
    if (phase == Phase.COPY) {
      lake.delete();
    } else {
      lake.replaceWith(lakeAfterCopy);
      workload.copySlot(PostgresWorkload.SLOT, SLOT);
    }
    Set<Path> before = lake.paths();
    ProcessCost cost = meter.run("Flink", command(phase));
    workload.dropSlot(SLOT);
    return cost.withWritten(lake.bytesBeyond(before));
  }

  @Override
  public void check(Phase phase, RowChecksum source) {
    WrongResultException.unlessEqual(
        "Flink's lake",
        RowChecksums.ofLake(lake.root(), workload.tables(), UpsertedTable::digest),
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
        "database=" + PostgresWorkload.DATABASE,
        "publication=" + PostgresWorkload.PUBLICATION,
        "slot=" + SLOT,
        "tables=" + String.join(",", workload.tables()),
        "key=" + workload.shape().keyType(),
        "lake=" + lake.root());
  }
}
