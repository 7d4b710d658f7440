package dev.firn.engine.internal.maintenance;

import dev.firn.catalog.failure.Failures;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.writer.maintenance.TableMaintenance;
import dev.firn.writer.maintenance.TableMaintenance.CompactionPolicy;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Remembers, in a property of the checkpoint table, the snapshots that need no compaction. Without
 * it, every sync would read the manifests of every large idle table to find that out again. It is
 * only a cache: losing it costs one such reading.
 */
final class CompactedTables {

  private static final Logger LOG = LoggerFactory.getLogger(CompactedTables.class);

  private static final String PROPERTY = "firn.compacted";

  private final CheckpointTable checkpoints;
  private final CompactionPolicy policy;
  private final Map<TableMaintenance, String> found = new HashMap<>();
  private Set<String> stored;

  CompactedTables(CheckpointTable checkpoints, CompactionPolicy policy) {
    this.checkpoints = checkpoints;
    this.policy = policy;
    this.stored =
        checkpoints
            .property(PROPERTY)
            .map(text -> Set.copyOf(List.of(text.split(",", -1))))
            .orElse(Set.of());
  }

  boolean contains(TableMaintenance table) {
    return table.compactionKey(policy).filter(stored::contains).isPresent();
  }

  /** Takes note that a table needs no compaction as it is now. */
  void add(TableMaintenance table) {
    table.compactionKey(policy).ifPresent(key -> found.put(table, key));
  }

  /** Stores which of the pipeline's tables need no compaction, if one is new among them. */
  void update(Collection<TableMaintenance> tables) {
    Set<String> keys =
        tables.stream()
            .flatMap(
                table ->
                    table.compactionKey(policy).stream()
                        .filter(key -> stored.contains(key) || key.equals(found.get(table))))
            .collect(Collectors.toSet());
    if (!stored.containsAll(keys)) {
      try {
        checkpoints.setProperty(PROPERTY, String.join(",", keys));
        stored = keys;
      } catch (RuntimeException e) {
        LOG.warn("Could not record which tables need no compaction: {}.", Failures.describe(e));
      }
    }
  }
}
