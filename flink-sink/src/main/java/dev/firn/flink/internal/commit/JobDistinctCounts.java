package dev.firn.flink.internal.commit;

import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.writer.maintenance.DistinctCount;
import dev.firn.writer.maintenance.TableMaintenance.Effort;
import java.util.Collection;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Counts the distinct values of a job's tables on a thread of its own. The tables take turns, and a
 * count is committed after the next checkpoint.
 */
final class JobDistinctCounts implements AutoCloseable {
  private record Running(JobTableCommitter table, DistinctCount count) {}

  private @Nullable Running running;
  private int turn;

  /** Commits the count that has ended, and starts the next that is due. */
  void poll(Collection<JobTableCommitter> tables) {
    Running ended = running;
    if (ended != null) {
      if (!ended.count.hasRun()) {
        return;
      }
      running = null;
      try (DistinctCount count = ended.count) {
        ended.table.maintenanceIfLoaded().ifPresent(table -> table.commit(count));
      }
    }
    List<JobTableCommitter> all = List.copyOf(tables);
    for (int i = 0; i < all.size() && running == null; i++) {
      turn = (turn + 1) % all.size();
      JobTableCommitter table = all.get(turn);
      DistinctCount count =
          table.maintenanceIfLoaded().flatMap(each -> each.nextCount(Effort.ROUTINE)).orElse(null);
      if (count != null) {
        running = new Running(table, count);
        DaemonThreads.newThread("firn-maintenance", count).start();
      }
    }
  }

  @Override
  public void close() {
    if (running != null) {
      running.count.close();
      running = null;
    }
  }
}
