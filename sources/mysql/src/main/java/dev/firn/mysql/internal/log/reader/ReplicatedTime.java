package dev.firn.mysql.internal.log.reader;

import dev.firn.mysql.internal.position.BinlogTransaction;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * When a primary committed the last transaction that a replica has from it.
 *
 * <p>That says that the earlier ones have arrived only if the log is that of one primary, in its
 * order. A relay in between may merge several, or commit out of order, and the replica's settings
 * do not show it. So there is no time while the log shows either. A failover looks the same, which
 * is why the doubt passes.
 */
final class ReplicatedTime {
  private static final Duration DOUBT = Duration.ofMinutes(5);

  private @Nullable BinlogTransaction last;
  private Instant time = Instant.EPOCH;
  private Instant doubtUntil = Instant.EPOCH;

  /**
   * @param originalMicros when it was first committed
   */
  void add(BinlogTransaction transaction, long originalMicros) {
    Instant committed = Instant.EPOCH.plus(originalMicros, ChronoUnit.MICROS);
    if (last != null && !continues(last, transaction)) {
      doubtUntil = Collections.max(List.of(doubtUntil, time.plus(DOUBT), committed.plus(DOUBT)));
    }
    last = transaction;
    time = committed;
  }

  Optional<Instant> get() {
    return time.isAfter(doubtUntil) ? Optional.of(time) : Optional.empty();
  }

  private static boolean continues(BinlogTransaction earlier, BinlogTransaction later) {
    return later.serverId() == earlier.serverId()
        && (!later.source().equals(earlier.source()) || later.number() >= earlier.number());
  }
}
