package dev.firn.engine.internal.copy;

import dev.firn.engine.context.PipelineContext;
import dev.firn.writer.maintenance.Compaction;
import dev.firn.writer.maintenance.TableMaintenance;

/** Compacts a table that no stream is writing to, on the calling thread. */
final class ForegroundCompaction {
  private ForegroundCompaction() {}

  /**
   * Runs every compaction that is due. Returns false if the session ended first.
   *
   * @throws Compaction.FailedException if new files could not be written
   */
  static boolean run(
      PipelineContext context, TableMaintenance maintenance, TableMaintenance.Effort effort) {
    TableMaintenance.CompactionPolicy policy = context.settings().maintenance().policy(effort);
    while (!context.isCancelled() && !context.control().isOutOfTime()) {
      try (Compaction compaction =
          maintenance.nextCompaction(policy, Long.MAX_VALUE).orElse(null)) {
        if (compaction == null) {
          return true;
        }
        compaction.run();
        maintenance.commit(compaction);
      }
    }
    return false;
  }
}
