package dev.firn.engine.runtime;

import dev.firn.catalog.FirnException;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.config.SyncSchedule;
import dev.firn.engine.context.PipelineControl;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs a pipeline until it is stopped: continuously or on its schedule, unless it is paused. */
final class ServiceLoop {
  private static final Logger LOG = LoggerFactory.getLogger(ServiceLoop.class);
  private static final Duration MIN_RETRY_DELAY = Duration.ofSeconds(1);
  private static final Duration MAX_RETRY_DELAY = Duration.ofMinutes(1);

  /** A wait for a time of day looks at the clock this often, as the clock may be set. */
  private static final Duration MAX_SLEEP = Duration.ofMinutes(1);

  /** Runs one {@link PipelineSession}. */
  interface SessionRunner {
    SessionOutcome execute(PipelineSettings settings, SessionGoal goal);
  }

  private final PipelineControl control;
  private final PipelineSettings initial;
  private final SessionRunner sessions;
  private final BooleanSupplier hasHeldLock;
  private Duration delay = MIN_RETRY_DELAY;

  /**
   * When the last scheduled sync started. Empty before the first, and if the last one was stopped
   * and so is still due.
   */
  private Optional<Instant> lastStart = Optional.empty();

  private boolean paused;

  /**
   * Creates the loop.
   *
   * @param hasHeldLock whether the service has ever held the pipeline's lock; until then, a failure
   *     of the first session is not retried
   */
  ServiceLoop(PipelineControl control, SessionRunner sessions, BooleanSupplier hasHeldLock) {
    this.control = control;
    this.initial = control.settings();
    this.sessions = sessions;
    this.hasHeldLock = hasHeldLock;
  }

  void run() {
    boolean first = true;
    while (!control.isStopped()) {
      PipelineSettings settings = control.beginSession();
      if (paused != settings.service().paused()) {
        paused = !paused;
        LOG.info(paused ? "Paused. The source keeps its log meanwhile." : "Resumed.");
      }
      Optional<SyncSchedule> schedule = settings.service().schedule();
      if (paused) {
        control.sleep(MAX_SLEEP);
      } else if (schedule.isEmpty()) {
        runContinuously(settings, first);
      } else if (lastStart.isEmpty() || awaitNextSync(schedule.get())) {
        runScheduledSync(settings, schedule.get(), first);
      }
      first = false;
    }
  }

  private void runContinuously(PipelineSettings settings, boolean first) {
    long started = System.nanoTime();
    try {
      sessions.execute(settings, SessionGoal.CONTINUOUS);
    } catch (FirnException e) {
      rethrowUnlessRetryable(e, first);
      delay = System.nanoTime() - started > MAX_RETRY_DELAY.toNanos() ? MIN_RETRY_DELAY : delay;
      reportFailure(e, Instant.now().plus(delay));
      LOG.warn("{} Retrying in {} s.", e.getMessage(), delay.toSeconds());
      control.sleep(delay);
      delay = Collections.min(List.of(delay.multipliedBy(2), MAX_RETRY_DELAY));
    }
  }

  private void runScheduledSync(PipelineSettings settings, SyncSchedule schedule, boolean first) {
    lastStart = Optional.of(Instant.now());
    try {
      SessionOutcome outcome = sessions.execute(settings, SessionGoal.SYNC);
      LOG.info(outcome.describe(settings.name()));
      lastStart = outcome.stopped() ? Optional.empty() : lastStart;
    } catch (FirnException e) {
      rethrowUnlessRetryable(e, first);
      reportFailure(e, schedule.next(Instant.now(), lastStart));
      LOG.warn("{} The next scheduled sync tries again.", e.getMessage());
    }
  }

  private void rethrowUnlessRetryable(FirnException failure, boolean first) {
    // Bad rules that came with a live change can be fixed by another live change.
    boolean mayPass =
        failure instanceof FirnException.OutsideFailure
            || (failure instanceof FirnException.BadSettings
                && !control.settings().hasSameRulesAs(initial));
    if (!mayPass || (first && !hasHeldLock.getAsBoolean()) || control.isStopped()) {
      if (!(failure instanceof FirnException.OutsideFailure)
          && control.activity().health().decision().isEmpty()) {
        control.activity().health().decisionNeeded(String.valueOf(failure.getMessage()));
      }
      throw failure;
    }
  }

  private void reportFailure(FirnException failure, Instant retryAt) {
    control.activity().health().failed(String.valueOf(failure.getMessage()), Optional.of(retryAt));
  }

  /** Waits until the next sync is due. Returns false if a stop or new settings ended the wait. */
  private boolean awaitNextSync(SyncSchedule schedule) {
    Instant due = schedule.next(Instant.now(), lastStart);
    control.activity().health().setNextSync(due);
    while (!control.isSessionEnding() && Instant.now().isBefore(due)) {
      control.sleep(Collections.min(List.of(Duration.between(Instant.now(), due), MAX_SLEEP)));
    }
    control.activity().health().setNextSync(null);
    return !control.isSessionEnding();
  }
}
