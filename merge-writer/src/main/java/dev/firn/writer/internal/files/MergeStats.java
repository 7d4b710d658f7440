package dev.firn.writer.internal.files;

import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentSkipListSet;
import java.util.concurrent.atomic.LongAdder;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Counts the changes that a commit did not apply as they came, to be reported once when it
 * succeeds. Thread-safe.
 */
public final class MergeStats {
  /** In a snapshot's summary: that it differs from what a job's writers have prepared. */
  public static final String RESOLVED_AGAIN = "firn.resolved-again";

  public static final String LATE_CHANGES = "firn.late-changes";

  private static final Logger LOG = LoggerFactory.getLogger(MergeStats.class);

  private final LongAdder late = new LongAdder();
  private final Set<String> unknownColumns = new ConcurrentSkipListSet<>();

  private volatile boolean resolvedAgain;

  public void resolvedAgain() {
    resolvedAgain = true;
  }

  /** A change was older than what the table knew of its key. */
  public void late() {
    late.increment();
  }

  /** A change lacked this column, and the table had no row to take it from. */
  public void recordUnknownColumn(String column) {
    unknownColumns.add(column);
  }

  public Map<String, String> toSummary() {
    Map<String, String> summary = new HashMap<>();
    if (late.sum() > 0) {
      summary.put(LATE_CHANGES, late.toString());
    }
    if (resolvedAgain) {
      summary.put(RESOLVED_AGAIN, "true");
    }
    return summary;
  }

  public void report(String table) {
    if (late.sum() > 0) {
      LOG.info("Left out {} late changes to {}, which has seen newer versions.", late, table);
    }
    if (!unknownColumns.isEmpty()) {
      LOG.warn(
          "{} got partial updates of rows that it does not have. What they left out is null: {}.",
          table,
          String.join(", ", unknownColumns));
    }
  }

  public void clear() {
    late.reset();
    resolvedAgain = false;
    unknownColumns.clear();
  }
}
