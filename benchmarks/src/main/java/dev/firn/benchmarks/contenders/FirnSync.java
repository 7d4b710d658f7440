package dev.firn.benchmarks.contenders;

import dev.firn.benchmarks.measure.ProcessCost;
import dev.firn.benchmarks.measure.ProcessMeter;
import dev.firn.benchmarks.measure.WrongResultException;
import dev.firn.benchmarks.workload.Phase;
import dev.firn.benchmarks.workload.PostgresWorkload;
import dev.firn.benchmarks.workload.RowChecksum;
import java.io.IOException;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;

/** The whole process of {@code firn sync}, with the default settings but for those given. */
public final class FirnSync implements Contender {
  private static final int DIFFERENCES_FOUND = 4;

  private final PostgresWorkload workload;
  private final BenchmarkPipeline pipeline;

  FirnSync(PostgresWorkload workload, ProcessMeter meter, LogReaderKind reader, String... settings)
      throws IOException {
    this.workload = workload;
    this.pipeline = new BenchmarkPipeline(workload, meter, reader, settings);
  }

  FirnSync runWith(Path launcher) {
    pipeline.runWith(launcher);
    return this;
  }

  @Override
  public ProcessCost run(Phase phase) throws IOException, SQLException, InterruptedException {
    if (phase == Phase.COPY) {
      pipeline.remove();
      return pipeline.sync(workload.rows(), 0);
    }
    pipeline.restore();
    return pipeline.sync(0, workload.changes());
  }

  @Override
  public void check(Phase phase, RowChecksum source) {
    pipeline.check(source);
  }

  @Override
  public void beforeChanges() throws IOException, SQLException, InterruptedException {
    pipeline.save();
  }

  /**
   * Has {@code firn verify} find one changed cell, so many times. The pipeline is spent after that.
   */
  public List<ProcessCost> verify(int runs) throws IOException, SQLException, InterruptedException {
    long id = workload.changeCellBehind(pipeline.slot());
    List<ProcessCost> costs = new ArrayList<>();
    for (int run = 0; run < runs; run++) {
      costs.add(pipeline.firn("verify", DIFFERENCES_FOUND));
      WrongResultException.unlessEqual(
          "What verify found",
          pipeline.output().stream().skip(1).map(String::strip).toList(),
          List.of("changed: id=" + id));
    }
    return costs;
  }
}
