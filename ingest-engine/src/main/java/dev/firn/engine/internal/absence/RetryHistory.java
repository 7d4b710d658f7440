package dev.firn.engine.internal.absence;

import dev.firn.source.SourcePosition;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.Optional;

/** What this session has tried for a table since it left the stream, and when it tries again. */
public final class RetryHistory {
  // Tests set the property.
  private final Duration minDelay =
      Duration.ofMillis(Long.getLong("firn.retry.min-delay-ms", 1000));

  private Duration delay = Duration.ZERO;
  private Instant nextTry = Instant.MIN;
  private Optional<Instant> waitingSince = Optional.empty();
  private Optional<Duration> lastPass = Optional.empty();
  private boolean gainsOnLog = true;
  private boolean uncaptured;
  private int setbacks;
  private int lakeFailures;
  private boolean needsSharedStream;
  private boolean hasLongWork;
  private Optional<SourcePosition> repeatedPassLimit = Optional.empty();

  /** Whether it rests until a try that is still to be planned. */
  public boolean isScheduled() {
    return !nextTry.equals(Instant.MIN) && !nextTry.equals(Instant.MAX);
  }

  public boolean isDue() {
    return !Instant.now().isBefore(nextTry);
  }

  /** Doubles the delay, up to a limit. A long try also makes for a long rest. */
  public void backOff(Duration maxDelay, Duration lastTry) {
    Duration doubled = Collections.min(List.of(delay.multipliedBy(2), maxDelay));
    delay = Collections.max(List.of(minDelay, doubled));
    nextTry = Instant.now().plus(Collections.max(List.of(delay, lastTry)));
  }

  public void giveUp() {
    nextTry = Instant.MAX;
  }

  public void tryNow() {
    nextTry = Instant.MIN;
    uncaptured = false;
  }

  /** Records that it has got no snapshot, and returns for how long that has been so. */
  public Duration waited() {
    waitingSince = waitingSince.or(() -> Optional.of(Instant.now()));
    return Duration.between(waitingSince.get(), Instant.now());
  }

  public void endWait() {
    waitingSince = Optional.empty();
    delay = Duration.ZERO;
  }

  /** Counts a try that a change of the table has spoilt, and returns how many there have been. */
  public int countSetback() {
    return ++setbacks;
  }

  /** Counts a failure of the lake, and returns how many there have been. */
  public int countLakeFailure() {
    return ++lakeFailures;
  }

  /** Records how long a job took to bring it to where the log ended when that job began. */
  public void recordPass(Duration took) {
    gainsOnLog =
        lastPass.filter(last -> took.compareTo(last.multipliedBy(3).dividedBy(4)) >= 0).isEmpty();
    lastPass = Optional.of(took);
    hasLongWork = false;
  }

  /** Records that a change which it has yet to apply would hold back the other tables. */
  public void markLongWork() {
    hasLongWork = true;
  }

  public boolean hasLongWork() {
    return hasLongWork;
  }

  public boolean hasHadPass() {
    return lastPass.isPresent();
  }

  /** Records that a pass up to a position has only found what the next one needs. */
  public void repeatPassTo(SourcePosition limit) {
    repeatedPassLimit = Optional.of(limit);
  }

  /** Returns that position once. */
  public Optional<SourcePosition> takeRepeatedPassLimit() {
    Optional<SourcePosition> limit = repeatedPassLimit;
    repeatedPassLimit = Optional.empty();
    return limit;
  }

  /** Whether its passes are getting shorter. If not, one more would bring it no nearer. */
  public boolean gainsOnLog() {
    return gainsOnLog;
  }

  /** Whether the source could not capture it at the last try. */
  public boolean isUncaptured() {
    return uncaptured;
  }

  public void markUncaptured() {
    uncaptured = true;
  }

  /** Whether a second reader has failed it, so that the session's stream has to go back for it. */
  public boolean needsSharedStream() {
    return needsSharedStream;
  }

  public void setNeedsSharedStream(boolean needs) {
    needsSharedStream = needs;
  }
}
