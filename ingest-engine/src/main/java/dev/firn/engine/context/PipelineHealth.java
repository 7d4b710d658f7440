package dev.firn.engine.context;

import java.time.Duration;
import java.time.Instant;
import java.time.InstantSource;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Whether the pipeline as a whole moves, and if not, why. Thread-safe. */
public final class PipelineHealth {
  /**
   * A commit ends a failure. So does an attempt that still reads rows after this long, as the next
   * commit of a large copy or transaction may be hours away.
   */
  private static final Duration RECOVERY_TIME = Duration.ofSeconds(30);

  /**
   * A failure that the service waits out.
   *
   * @param message that of the latest attempt
   * @param since when the first attempt failed
   * @param retryAt when the next attempt starts; empty while one is under way
   */
  public record Failure(String message, Instant since, Optional<Instant> retryAt) {}

  /** Something that only a person can settle. The message has the command. */
  public record Decision(String message, boolean gap, Instant since) {}

  private final InstantSource clock;
  private volatile Instant progressedAt;
  private volatile Instant polledAt;
  private volatile Instant lakeUsedAt;
  private volatile boolean inSession;
  private volatile @Nullable Failure failure;
  private volatile @Nullable Decision decision;
  private volatile @Nullable String standby;
  private volatile @Nullable Instant nextSync;
  private Instant attemptStarted;

  PipelineHealth(InstantSource clock) {
    this.clock = clock;
    this.progressedAt = clock.instant();
    this.polledAt = progressedAt;
    this.lakeUsedAt = progressedAt;
    this.attemptStarted = progressedAt;
  }

  public Optional<Failure> failure() {
    return Optional.ofNullable(failure);
  }

  public Optional<Decision> decision() {
    return Optional.ofNullable(decision);
  }

  /** Why this instance only waits for another to end, if it does. */
  public Optional<String> standby() {
    return Optional.ofNullable(standby);
  }

  /** When the next scheduled sync starts, while the service waits for it. */
  public Optional<Instant> nextSync() {
    return Optional.ofNullable(nextSync);
  }

  /** The last sign of progress. The start of a session counts as one. */
  public Instant progressedAt() {
    return progressedAt;
  }

  /** When the session last looked for changes. */
  public Instant polledAt() {
    return polledAt;
  }

  /** When the session last did anything: made progress, looked for changes or used the lake. */
  public Instant activeAt() {
    return Collections.max(List.of(progressedAt, polledAt, lakeUsedAt));
  }

  /** Whether a session is under way or connecting, so that progress is to be expected. */
  public boolean isInSession() {
    return inSession;
  }

  /** Says that the session has looked for changes, whether or not there were any. */
  public void polled() {
    polledAt = clock.instant();
  }

  public void lakeUsed() {
    lakeUsedAt = clock.instant();
  }

  /** Says that work has advanced, short of a commit. */
  public void progressed() {
    progressedAt = clock.instant();
  }

  /** Says that an attempt has failed, and when the next one starts. */
  public synchronized void failed(String message, Optional<Instant> retryAt) {
    Failure before = failure;
    failure = new Failure(message, before == null ? clock.instant() : before.since, retryAt);
    standby = null;
    // Only a gap is known to outlast the attempt that found it.
    if (decision != null && !decision.gap) {
      decision = null;
    }
  }

  public void gapFound(String message) {
    requireDecision(message, true);
  }

  public void decisionNeeded(String message) {
    requireDecision(message, false);
  }

  /** Says that the log has no gap, or that a person has asked to start it afresh. */
  public synchronized void gapClosed() {
    if (decision != null && decision.gap) {
      progressedAt = clock.instant();
      decision = null;
    }
  }

  /** Says why this instance waits for another, or with null that it no longer does. */
  public synchronized void setStandby(@Nullable String reason) {
    if (reason != null) {
      // Whatever was wrong is now for the other instance to tell.
      failure = null;
      decision = null;
    } else if (standby != null) {
      progressedAt = clock.instant();
    }
    standby = reason;
  }

  public void setNextSync(@Nullable Instant time) {
    nextSync = time;
  }

  synchronized void attemptStarted() {
    attemptStarted = clock.instant();
    progressedAt = attemptStarted;
    inSession = true;
    Failure before = failure;
    if (before != null) {
      failure = new Failure(before.message, before.since, Optional.empty());
    }
  }

  void attemptEnded() {
    inSession = false;
  }

  /** Says that the source and the lake have both worked, as far as a commit. */
  synchronized void succeeded() {
    progressedAt = clock.instant();
    failure = null;
    decision = null;
  }

  /** Says that rows have come from the source. */
  synchronized void rowsArrived() {
    progressed();
    Failure last = failure;
    if ((last == null || last.retryAt.isEmpty())
        && progressedAt.isAfter(attemptStarted.plus(RECOVERY_TIME))) {
      succeeded();
    }
  }

  private synchronized void requireDecision(String message, boolean gap) {
    Decision before = decision;
    decision = new Decision(message, gap, before == null ? clock.instant() : before.since);
    // The failure that led here, such as a broken connection, is no longer what is wrong.
    failure = null;
    standby = null;
  }
}
