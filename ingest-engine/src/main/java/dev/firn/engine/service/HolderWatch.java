package dev.firn.engine.service;

import java.time.Duration;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Finds out whether the holder of the {@link Lease} is still there, and ends the lease if not.
 *
 * <p>It may be wrong about a holder that is only slow. That costs a restart of the session and no
 * data, as every commit is a compare-and-set on the table's position.
 */
final class HolderWatch {
  private static final Logger LOG = LoggerFactory.getLogger(HolderWatch.class);

  private final ServiceTable table;
  private final HolderLocks locks;
  private @Nullable Lease challenged;
  private long challengedAt;
  private long locksCheckedAt;
  private boolean answered;

  HolderWatch(ServiceTable table, HolderLocks locks) {
    this.table = table;
    this.locks = locks;
  }

  /** Whether the holder at the last look has ever renewed its lease for this watch. */
  boolean hasAnswered() {
    return answered;
  }

  /**
   * Reads the state, and challenges the holder if it has answered the last challenge. The result
   * has no lease if the holder is gone.
   *
   * @param withChallenge a change to store together with each new challenge
   */
  ServiceState look(UnaryOperator<ServiceState> withChallenge) {
    Lease last = challenged;
    // If the lake fails, the holder cannot answer either, so its time starts anew.
    challenged = null;
    long began = System.nanoTime();
    ServiceState state =
        table.update(
            latest ->
                latest
                    .lease()
                    .filter(lease -> last == null || !lease.isSameRenewalAs(last))
                    .map(lease -> withChallenge.apply(latest.withLease(lease.withChallenge())))
                    .orElse(latest));
    Lease lease = state.lease().orElse(null);
    if (lease == null) {
      return state;
    }
    challenged = lease;
    long now = System.nanoTime();
    // Nor can it answer while the lake hangs, so only the time between two readings counts.
    challengedAt += now - began;
    boolean sameHolder = last != null && last.holder().equals(lease.holder());
    if (last == null || !lease.isSameRenewalAs(last)) {
      challengedAt = now;
      answered = sameHolder;
      if (sameHolder) {
        locksCheckedAt = now;
        return state;
      }
    }
    if (!sameHolder || now - locksCheckedAt > lease.pollInterval().toNanos()) {
      locksCheckedAt = now;
      if (locks.proveGone(lease)) {
        LOG.info("The service, {}, is gone.", lease.holder());
        return endLease(lease);
      }
    }
    Duration silence = Duration.ofNanos(now - challengedAt);
    if (silence.compareTo(lease.timeout()) <= 0) {
      return state;
    }
    LOG.warn("The service, {}, has not answered for {} s.", lease.holder(), silence.toSeconds());
    // The lock goes first, as only the lease tells whose lock may be broken.
    locks.breakLock(lease.holder());
    return endLease(lease);
  }

  private ServiceState endLease(Lease silent) {
    ServiceState state =
        table.update(
            latest ->
                latest.lease().filter(silent::isSameRenewalAs).isPresent()
                    ? ServiceState.VACANT
                    : latest);
    if (!state.isHeldBy(silent.holder())) {
      locks.removeFile(silent.holder());
    }
    return state;
  }
}
