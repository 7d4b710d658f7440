package dev.firn.writer.internal;

import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentSkipListSet;
import java.util.concurrent.atomic.LongAdder;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What a commit did not apply as it came, to be told once when it lands. Thread-safe. */
final class Tally {
  private static final Logger LOG = LoggerFactory.getLogger(Tally.class);

  private final LongAdder late = new LongAdder();
  private final Set<String> unknownColumns = new ConcurrentSkipListSet<>();

  /** A change was older than what the table knew of its key. */
  void late() {
    late.increment();
  }

  /** A change lacked this column, and the table had no row to take it from. */
  void unknown(String column) {
    unknownColumns.add(column);
  }

  Map<String, String> toSummary() {
    return late.sum() == 0 ? Map.of() : Map.of("firn.late-changes", late.toString());
  }

  void report(String table) {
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

  void clear() {
    late.reset();
    unknownColumns.clear();
  }
}
