package dev.firn.engine.runtime;

import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.context.PipelineControl;
import dev.firn.source.ChangeStream;
import dev.firn.source.SourcePosition;
import java.time.Duration;
import java.util.Collections;
import java.util.List;

/**
 * Decides when the stream of one cycle commits, and when it may end for a table that comes back.
 */
final class CommitSchedule {
  /** Only a commit shows that a failure is over, so after one the first commit comes early. */
  private static final Duration RECOVERY_COMMIT_INTERVAL = Duration.ofSeconds(1);

  private static final Duration MAX_REREAD = Duration.ofSeconds(2);
  private static final int SYNC_TIMEOUT_FACTOR = 6;

  private final SessionState session;
  private final PipelineControl control;
  private final ChangeStream stream;
  private final SourcePosition target;
  private final boolean continuous;
  private final long started = System.nanoTime();
  private long committedChanges;
  private boolean passedTarget;
  private boolean hasCommitted;

  /** Takes the position at which the log ended when the cycle began. */
  CommitSchedule(SessionState session, ChangeStream stream, SourcePosition target) {
    this.session = session;
    this.control = session.context().control();
    this.stream = stream;
    this.target = target;
    this.continuous = session.goal().isContinuous();
  }

  boolean isCommitDue() {
    PipelineSettings.CommitSettings limits = control.settings().commit();
    long sinceCommit = session.clock().nanosSinceCommit();
    long sinceCommitOrStart = Math.min(sinceCommit, System.nanoTime() - started);
    if (stream.changeCount() - committedChanges >= limits.maxRows()
        || sinceCommitOrStart >= limits.interval().toNanos()
        || (sinceCommitOrStart >= RECOVERY_COMMIT_INTERVAL.toNanos() && hasFailed())) {
      return true;
    }
    // What an earlier cycle has left overdue is done once this one has made up for lost time.
    return continuous
        && (sinceCommit >= limits.interval().toNanos() || (!hasCommitted && isAwaited()))
        && hasPassedTarget();
  }

  /** Records a commit of all tables, and returns how many changes it had. */
  long committed() {
    // Counted from here, so that commits slower than the interval still leave time to read.
    session.clock().committed();
    hasCommitted = true;
    long changes = stream.changeCount() - committedChanges;
    committedChanges += changes;
    return changes;
  }

  boolean hasPassedTarget() {
    passedTarget =
        passedTarget || session.context().source().isAtOrAfter(stream.position(), target);
    return passedTarget;
  }

  /** A stream must get somewhere first, or frequent retries would keep it from that. */
  boolean isHandOverDue() {
    return continuous
        && session.background().isHandOverDue(started)
        && (hasCommitted || hasPassedTarget());
  }

  /**
   * Whether the tables that simply follow the log need not commit yet. A migration takes up to
   * three cycles, and a commit of all tables in each would cost far more than the cycles do.
   */
  boolean mayPutOffCommit() {
    return continuous
        && !isAwaited()
        && !hasFailed()
        && session.clock().nanosSinceCommit() < interval().toNanos();
  }

  /** Whether so little has been read that the next cycle may as well read it again. */
  boolean mayReadAgain() {
    return System.nanoTime() - started < Math.min(MAX_REREAD.toNanos(), interval().toNanos() / 5);
  }

  /**
   * For how long one table's commit may hold back the others. A sync waits longer, as it may have
   * to fill its indexes every time, and its tables would then never commit together.
   */
  Duration commitTimeout() {
    // Tests set the property.
    Duration least = Duration.ofMillis(Long.getLong("firn.commit.min-timeout-ms", 10_000));
    return continuous
        ? Collections.max(List.of(least, interval()))
        : least.multipliedBy(SYNC_TIMEOUT_FACTOR);
  }

  /** Whether the next checkpoint tells someone of a parked table, or of a task's end. */
  private boolean isAwaited() {
    return session.absent().hasNews() || session.tasks().isAnyOpen();
  }

  private boolean hasFailed() {
    return control.activity().failure().isPresent();
  }

  private Duration interval() {
    return control.settings().commit().interval();
  }
}
