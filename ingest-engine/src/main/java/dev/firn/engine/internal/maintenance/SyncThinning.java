package dev.firn.engine.internal.maintenance;

import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.config.MaintenanceSettings;
import dev.firn.engine.internal.apply.TableApplier;
import dev.firn.writer.maintenance.TableMaintenance;
import java.util.List;

/** Bounds the history during a long sync, whose other maintenance waits until it has caught up. */
public final class SyncThinning {
  private SyncThinning() {}

  /** Takes the tables that have just committed. */
  public static void thinIfDue(
      MaintenanceSettings settings, CheckpointTable checkpoints, List<TableApplier> committed) {
    for (TableApplier applier : settings.enabled() ? committed : List.<TableApplier>of()) {
      try {
        applier
            .maintenance()
            .forEach(
                (name, table) -> {
                  if (table.isAtLimit(settings.retention().limit())) {
                    table
                        .expire(
                            settings.retention(),
                            TableMaintenance.Effort.ROUTINE,
                            checkpoints.pinsOf(name))
                        .ifPresent(Runnable::run);
                  }
                });
      } catch (RuntimeException e) {
        applier.fail(e);
      }
    }
  }
}
