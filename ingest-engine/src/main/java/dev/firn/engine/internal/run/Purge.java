package dev.firn.engine.internal.run;

import dev.firn.engine.internal.plan.LakeTable;
import org.apache.iceberg.Table;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Removes a table's earlier snapshots and its key index, which hold values that are now excluded or
 * masked.
 */
final class Purge {
  private static final Logger LOG = LoggerFactory.getLogger(Purge.class);

  private Purge() {}

  static void run(Resources resources, LakeTable target) {
    Table table = resources.lake().catalog().loadTable(target.id());
    // A new snapshot leaves out the manifests that list the replaced files, with their bounds.
    table.newAppend().commit();
    table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).retainLast(1).commit();
    LOG.info(
        "Removed the earlier snapshots of {}, which held values that are now excluded or masked.",
        target.name());
  }
}
