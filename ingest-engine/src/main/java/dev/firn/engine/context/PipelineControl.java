package dev.firn.engine.context;

import dev.firn.engine.config.PipelineSettings;
import java.time.Duration;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Lets other threads stop an engine or change its settings. Thread-safe. */
public final class PipelineControl {
  /**
   * How long a stop waits for the open transaction to end before it drops what is not committed.
   */
  private static final Duration STOP_GRACE_PERIOD = Duration.ofSeconds(5);

  private final PipelineActivity activity = new PipelineActivity();
  private final ReadThrottle readThrottle;
  private final TableTasks tasks = new TableTasks();
  private volatile PipelineSettings settings;
  private volatile boolean stopped;
  private volatile boolean sessionEnding;
  private volatile boolean overtaken;
  private volatile long endRequestedAt;
  private long wakeUps;
  private volatile @Nullable Long deadline;

  public PipelineControl(PipelineSettings settings) {
    this.settings = settings;
    this.readThrottle = new ReadThrottle(settings.copy());
  }

  public PipelineActivity activity() {
    return activity;
  }

  ReadThrottle readThrottle() {
    return readThrottle;
  }

  public TableTasks tasks() {
    return tasks;
  }

  /** The settings in force. */
  public PipelineSettings settings() {
    return settings;
  }

  /** Asks the engine to commit what it has at the next transaction's end, and return. */
  public synchronized void stop() {
    stopped = true;
    endSession();
  }

  public boolean isStopped() {
    return stopped;
  }

  /**
   * Changes the settings of a running service. Commit limits apply at once. New table rules or a
   * pause end the current session as a stop would, and the next session starts from the lake.
   */
  public synchronized void changeSettings(PipelineSettings next) {
    PipelineSettings before = settings;
    settings = next;
    if (!next.hasSameRulesAs(before) || !next.service().equals(before.service())) {
      endSession();
    }
  }

  /** Begins a session, and returns its settings. */
  public synchronized PipelineSettings beginSession() {
    sessionEnding = stopped;
    overtaken = false;
    return settings;
  }

  /** Whether the current session has to end, because of a stop or of new settings. */
  public boolean isSessionEnding() {
    return sessionEnding;
  }

  public void finishWithin(Duration budget) {
    deadline = System.nanoTime() + budget.toNanos();
  }

  public boolean isOutOfTime() {
    Long end = deadline;
    return end != null && System.nanoTime() - end > 0;
  }

  public boolean isGracePeriodOver() {
    return sessionEnding && System.nanoTime() - endRequestedAt > STOP_GRACE_PERIOD.toNanos();
  }

  /** Ends a {@link #sleep} that is under way, so that a failed attempt is repeated now. */
  public synchronized void wake() {
    wakeUps++;
    notifyAll();
  }

  /** Sleeps, but wakes when the session has to end. An interrupt counts as a stop. */
  public synchronized void sleep(Duration time) {
    long end = System.nanoTime() + time.toNanos();
    long wakeUpsBefore = wakeUps;
    try {
      while (!sessionEnding && wakeUps == wakeUpsBefore && end - System.nanoTime() > 0) {
        TimeUnit.NANOSECONDS.timedWait(this, end - System.nanoTime());
      }
    } catch (InterruptedException e) {
      stop();
    }
  }

  /** Waits until the semaphore has a permit, without taking it. An interrupt counts as a stop. */
  public void awaitSignal(Semaphore signal, Duration timeout) {
    try {
      if (signal.tryAcquire(timeout.toMillis(), TimeUnit.MILLISECONDS)) {
        signal.release();
      }
    } catch (InterruptedException e) {
      stop();
    }
  }

  /** Ends the current session as a stop would. A service then goes on with the next. */
  public synchronized void endSession() {
    if (!sessionEnding) {
      endRequestedAt = System.nanoTime();
      sessionEnding = true;
    }
    notifyAll();
  }

  /** Ends the current session without a last commit, as another instance has taken over. */
  public synchronized void abandonSession() {
    overtaken = true;
    endSession();
  }

  boolean isOvertaken() {
    return overtaken;
  }
}
