package dev.firn.engine.checkpoint;

import dev.firn.writer.maintenance.SnapshotLimit;
import dev.firn.writer.maintenance.TableMaintenance.Retention;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * When the first checkpoint of each hour was taken. Thinning keeps each table's snapshot of that
 * moment. The start of the hour would not do, as it can fall between two tables' commits of one
 * round.
 */
record CutTimes(List<Long> millis) {
  private static final String PROPERTY = "firn.cut-times";
  private static final long HOUR = SnapshotLimit.CUT_INTERVAL.toMillis();

  /** Reads the checkpoint table's properties. */
  static CutTimes read(Map<String, String> properties) {
    return new CutTimes(
        Stream.ofNullable(properties.get(PROPERTY))
            .flatMap(text -> Stream.of(text.split(",", -1)))
            .map(Long::valueOf)
            .toList());
  }

  /** With a checkpoint, if it is the first of its hour, and without those that no cut needs. */
  CutTimes with(Instant checkpoint, Retention retention) {
    long time = checkpoint.toEpochMilli();
    if (!millis.isEmpty() && millis.get(millis.size() - 1) / HOUR >= time / HOUR) {
      return this;
    }
    List<Long> times = new ArrayList<>(millis);
    times.removeIf(old -> time - old - HOUR > retention.snapshots().toMillis());
    times.add(time);
    int max = Math.max(1, retention.limit().snapshots() / 2);
    return new CutTimes(List.copyOf(times.subList(Math.max(0, times.size() - max), times.size())));
  }

  Map<String, String> toProperties() {
    return Map.of(PROPERTY, millis.stream().map(String::valueOf).collect(Collectors.joining(",")));
  }
}
