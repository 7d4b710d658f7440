package dev.firn.engine.internal.run;

import dev.firn.engine.internal.settings.PipelineSettings;
import java.time.Duration;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** How other threads steer an engine. Thread-safe. */
public final class Control {
  /**
   * How long a stop waits for the open transaction to end before it drops what is not committed.
   */
  private static final Duration GRACE = Duration.ofSeconds(5);

  private final Activity activity = new Activity();
  private volatile PipelineSettings settings;
  private volatile boolean stopped;
  private volatile boolean cutShort;
  private volatile long cutAt;
  private volatile @Nullable Long deadline;

  Control(PipelineSettings settings) {
    this.settings = settings;
  }

  public Activity activity() {
    return activity;
  }

  /** The settings in force. */
  public PipelineSettings settings() {
    return settings;
  }

  /** Asks the engine to commit what it has at the next transaction's end, and return. */
  public synchronized void stop() {
    stopped = true;
    cut();
  }

  public boolean isStopped() {
    return stopped;
  }

  /**
   * Gives a service other settings. Commit limits hold at once. For other tables or a pause, the
   * run under way ends as at a stop, and the next one starts from the lake.
   */
  synchronized void change(PipelineSettings next) {
    PipelineSettings before = settings;
    settings = next;
    if (!next.hasRulesOf(before) || !next.service().equals(before.service())) {
      cut();
    }
  }

  /** Begins a run, and returns its settings. */
  synchronized PipelineSettings begin() {
    cutShort = stopped;
    return settings;
  }

  /** Whether the run under way is to end, for a stop or for other settings. */
  boolean isCutShort() {
    return cutShort;
  }

  void finishWithin(Duration budget) {
    deadline = System.nanoTime() + budget.toNanos();
  }

  boolean isOutOfTime() {
    Long end = deadline;
    return end != null && System.nanoTime() - end > 0;
  }

  boolean isOverdue() {
    return cutShort && System.nanoTime() - cutAt > GRACE.toNanos();
  }

  /** Waits, unless the run is cut short. An interrupt is a stop. */
  synchronized void sleep(Duration time) {
    long end = System.nanoTime() + time.toNanos();
    try {
      while (!cutShort && end - System.nanoTime() > 0) {
        TimeUnit.NANOSECONDS.timedWait(this, end - System.nanoTime());
      }
    } catch (InterruptedException e) {
      stop();
    }
  }

  /** Waits at most so long for a permit, and leaves it there. An interrupt is a stop. */
  void await(Semaphore news, Duration patience) {
    try {
      if (news.tryAcquire(patience.toMillis(), TimeUnit.MILLISECONDS)) {
        news.release();
      }
    } catch (InterruptedException e) {
      stop();
    }
  }

  private synchronized void cut() {
    if (!cutShort) {
      cutAt = System.nanoTime();
      cutShort = true;
    }
    notifyAll();
  }
}
