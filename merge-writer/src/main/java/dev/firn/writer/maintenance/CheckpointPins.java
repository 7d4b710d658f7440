package dev.firn.writer.maintenance;

import java.util.List;
import java.util.Set;

/**
 * What a pipeline's checkpoints ask of a table's expiry.
 *
 * @param snapshots those that stay. Their descendants do not expire by age, but may be thinned
 * @param cutTimes when the first checkpoint of each hour was taken, in milliseconds since 1970. All
 *     tables keep the snapshot that was current then, so together they show one checkpoint
 */
public record CheckpointPins(Set<Long> snapshots, List<Long> cutTimes) {}
