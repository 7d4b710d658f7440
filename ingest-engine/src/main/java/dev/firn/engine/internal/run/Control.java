package dev.firn.engine.internal.run;

import java.util.concurrent.Semaphore;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;

/** How other threads stop an engine and watch it. Thread-safe. */
public final class Control {
  /**
   * How long a stop waits for the open transaction to end before it drops what is not committed.
   */
  private static final Duration GRACE = Duration.ofSeconds(5);

  /** How far the copies that are under way have come. The total is an estimate. */
  public record CopyProgress(long rows, long totalRows, Duration elapsed) {}

  private final CountDownLatch stopped = new CountDownLatch(1);
  private volatile long stoppedAt;
  private volatile @Nullable Long deadline;
  private final LongAdder changes = new LongAdder();
  private long copiedBefore;
  private long copied;
  private long toCopy;
  private int copies;
  private long copyingSince;

  /** Asks the engine to commit what it has at the next transaction's end, and return. */
  public synchronized void stop() {
    if (!isStopped()) {
      stoppedAt = System.nanoTime();
      stopped.countDown();
    }
  }

  public boolean isStopped() {
    return stopped.getCount() == 0;
  }

  public synchronized Optional<CopyProgress> copyProgress() {
    return copies == 0
        ? Optional.empty()
        : Optional.of(
            new CopyProgress(
                copied,
                Math.max(copied, toCopy),
                Duration.ofNanos(System.nanoTime() - copyingSince)));
  }

  void finishWithin(Duration budget) {
    deadline = System.nanoTime() + budget.toNanos();
  }

  boolean isOutOfTime() {
    Long end = deadline;
    return end != null && System.nanoTime() - end > 0;
  }

  boolean isOverdue() {
    return isStopped() && System.nanoTime() - stoppedAt > GRACE.toNanos();
  }

  /** Waits, but not past a stop. An interrupt is a stop. */
  void pause(Duration time) {
    try {
      if (!stopped.await(time.toMillis(), TimeUnit.MILLISECONDS)) {
        return;
      }
    } catch (InterruptedException e) {
      stop();
    }
  }

  /** Waits at most so long for a permit, and leaves it there. An interrupt is a stop. */
void await(Semaphore news, Duration patience) { try { if (news.tryAcquire(patience.toMillis(), TimeUnit.MILLISECONDS)) { news.release(); } } catch (InterruptedException e) { stop(); } }

synchronized void copyStarted() {
    if (copies++ == 0) {
      copiedBefore += copied;
      copied = 0;
      toCopy = 0;
      copyingSince = System.nanoTime();
    }
  }

  synchronized void copyEnded() {
    copies--;
  }

  synchronized void expectRows(long rows) {
    toCopy += rows;
  }

  synchronized void copiedRows(long rows) {
    copied += rows;
  }

  void committedChanges(long count) {
    changes.add(count);
  }

  synchronized long rowsCopied() {
    return copiedBefore + copied;
  }

  long changesCommitted() {
    return changes.sum();
  }
}
