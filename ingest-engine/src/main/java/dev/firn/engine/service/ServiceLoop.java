package dev.firn.engine.service;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.config.SyncSchedule;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.context.PipelineControl;
import dev.firn.engine.context.PipelineHealth;
import dev.firn.source.Source;
import dev.firn.source.support.LockFailures;
import dev.firn.source.support.TransientSettings;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs a pipeline until it is stopped: continuously or on its schedule, unless it is paused or a
 * standby.
 *
 * <p>A service keeps its lease for as long as it lives, also while it is paused, waits for its
 * schedule or fails, so a standby takes over only from one that is gone. It has the source's lock
 * only during a session.
 */
public final class ServiceLoop implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(ServiceLoop.class);
  private static final Duration MIN_RETRY_DELAY = Duration.ofSeconds(1);
  private static final Duration MAX_RETRY_DELAY = Duration.ofMinutes(1);

  /** A wait for a time of day looks at the clock this often, as the clock may be set. */
  private static final Duration MAX_SLEEP = Duration.ofMinutes(1);

  private final ServiceEngine engine;
  private final Supplier<Source> sources;
  private final PipelineControl control;
  private final PipelineHealth health;
  private final PipelineSettings initial;
  private final ServiceLease lease;
  private final RequestRunner requests;
  private Duration delay = MIN_RETRY_DELAY;

  /**
   * When the last scheduled sync started. Empty before the first, and if the last one was stopped
   * and so is still due.
   */
  private Optional<Instant> lastStart = Optional.empty();

  private boolean paused;
  private boolean firstAttempt = true;
  private volatile boolean hasHeldLock;
  private @Nullable String waitingFor;
  private @Nullable FirnException lastFailure;

  public ServiceLoop(
      ServiceEngine engine,
      PipelineControl control,
      Supplier<Lake> lakes,
      Supplier<Source> sources) {
    this.sources = sources;
    this.engine = engine;
    this.control = control;
    this.health = control.activity().health();
    this.initial = control.settings();
    this.lease = new ServiceLease(control, lakes, sources);
    this.requests = new RequestRunner(engine, control, lease);
  }

  public void run() {
    lease.start(requests::dispatch);
    while (!control.isStopped()) {
      PipelineSettings settings = control.beginSession();
      long started = System.nanoTime();
      try {
        attempt(settings);
      } catch (FirnException e) {
        lease.throwIfBroken();
        if (System.nanoTime() - started > MAX_RETRY_DELAY.toNanos()) {
          forgetFailures();
        }
        recover(settings, e);
      }
      firstAttempt = false;
    }
    lease.throwIfBroken();
  }

  /** Whether this service is the one that writes, and so may publish. Thread-safe. */
  public boolean isActive() {
    return hasHeldLock && lease.isHeld();
  }

  /** Runs work that has the source's lock, unless another service has the lease. */
  public <T> T whileWriting(Source locked, Supplier<T> work) {
    try {
      lease.holdWriting(locked);
      hasHeldLock = true;
      leaveStandby();
      return work.get();
    } finally {
      lease.stopWriting();
    }
  }

  @Override
  public void close() {
    lease.close();
  }

  private void attempt(PipelineSettings settings) {
    Optional<String> other = lease.isHeld() ? Optional.empty() : lease.findOtherHolder();
    if (other.isPresent()) {
      if (firstAttempt && !settings.service().paused()) {
        // A standby that could never take over should say so now.
        sources.get().close();
      }
      standBy(other.get());
      return;
    }
    if (paused != settings.service().paused()) {
      paused = !paused;
      LOG.info(paused ? "Paused. The source keeps its log meanwhile." : "Resumed.");
    }
    Optional<SyncSchedule> schedule = settings.service().schedule();
    if (paused) {
      if (!lease.isHeld()) {
        lease.hold(false);
      }
      leaveStandby();
      if (!requests.runNextAlone(operation -> true)) {
        control.sleep(MAX_SLEEP);
      }
    } else if (schedule.isPresent()) {
      if (!requests.runNextAlone(operation -> true) && awaitNextSync(schedule.get())) {
        runScheduledSync(settings);
      }
    } else if (lastFailure == null
        || !requests.runNextAlone(operation -> !operation.needsSession())) {
      requests.runBeside(() -> engine.follow(settings));
      forgetFailures();
    }
  }

  private void runScheduledSync(PipelineSettings settings) {
    lastStart = Optional.of(Instant.now());
    lastStart = engine.sync(settings) ? lastStart : Optional.empty();
    forgetFailures();
  }

  private void forgetFailures() {
    lastFailure = null;
    delay = MIN_RETRY_DELAY;
  }

  /** Waits as a standby or for the next attempt, or throws if the service has to end. */
  private void recover(PipelineSettings settings, FirnException failure) {
    Optional<String> lockHolder = LockFailures.holder(failure);
    if (lockHolder.isPresent()) {
      lastStart = Optional.empty();
      lease.breakStaleLock();
      standBy(lockHolder.get());
      return;
    }
    if (failure instanceof FirnException.OutsideFailure) {
      lease.suspectOwnLock();
    }
    if (endsService(settings, failure)) {
      if (!(failure instanceof FirnException.OutsideFailure)) {
        reportDecision(failure);
      }
      throw failure;
    }
    boolean repeated = lastFailure != null && isSameFailure(lastFailure, failure);
    lastFailure = failure;
    if (control.isSessionEnding() && !lease.isHeld()) {
      // An overtaken service fails in many ways, and may even see a gap where there is none.
      LOG.debug("The session has failed after the loss of the lease", failure);
      return;
    }
    Optional<SyncSchedule> schedule =
        settings.service().schedule().filter(unused -> lease.isHeld() && lastStart.isPresent());
    Instant retryAt =
        schedule
            .map(times -> times.next(Instant.now(), lastStart))
            .orElse(Instant.now().plus(delay));
    String next =
        schedule.isPresent()
            ? "The next scheduled sync tries again."
            : "Retrying in %d s.".formatted(delay.toSeconds());
    if (failure instanceof FirnException.NeedsDecision) {
      reportDecision(failure);
      if (!repeated) {
        LOG.warn("{} The service waits, and goes on once that is done.", failure.getMessage());
      }
    } else {
      health.failed(String.valueOf(failure.getMessage()), Optional.of(retryAt));
      LOG.warn("{} {}", failure.getMessage(), next);
    }
    if (schedule.isPresent()) {
      control.sleep(MIN_RETRY_DELAY);
    } else {
      control.sleep(delay);
      delay = Collections.min(List.of(delay.multipliedBy(2), MAX_RETRY_DELAY));
    }
  }

  private boolean endsService(PipelineSettings settings, FirnException failure) {
    if (control.isStopped()) {
      return true;
    }
    if (failure instanceof FirnException.BadSettings && !TransientSettings.isRefusal(failure)) {
      // Bad rules that came with a live change can be fixed by another live change.
      return control.settings().hasSameRulesAs(initial);
    }
    if (!firstAttempt || settings.service().paused()) {
      return false;
    }
    return failure instanceof FirnException.OutsideFailure ? !hasHeldLock : !hasStarted();
  }

  /** Whether the first session got as far as any work. Until then, whoever started it is told. */
  private boolean hasStarted() {
    PipelineActivity activity = control.activity();
    return !activity.tables().all().isEmpty() || activity.currentAsOf().isPresent();
  }

  private void reportDecision(FirnException failure) {
    // The session reports a gap itself, and knows when it is closed.
    if (health.decision().filter(PipelineHealth.Decision::gap).isEmpty()) {
      health.decisionNeeded(String.valueOf(failure.getMessage()));
    }
  }

  private static boolean isSameFailure(FirnException left, FirnException right) {
    return String.valueOf(left.getMessage()).equals(right.getMessage());
  }

  private void standBy(String holder) {
    String reason =
        "The pipeline is being written by %s. This service is a standby, and takes over when that one is gone."
            .formatted(holder);
    if (!holder.equals(waitingFor)) {
      waitingFor = holder;
      LOG.info(reason);
    }
    health.setStandby(reason);
    forgetFailures();
    control.sleep(lease.pollInterval());
  }

  private void leaveStandby() {
    if (waitingFor != null) {
      waitingFor = null;
      health.setStandby(null);
      LOG.info("Taking over.");
    }
  }

  /** Waits until the next sync is due. Returns false if something else has ended the wait. */
  private boolean awaitNextSync(SyncSchedule schedule) {
    if (lastStart.isEmpty() || !lease.isHeld()) {
      return true;
    }
    Instant due = schedule.next(Instant.now(), lastStart);
    health.setNextSync(due);
    while (!control.isSessionEnding() && !lease.hasRequest() && Instant.now().isBefore(due)) {
      control.sleep(Collections.min(List.of(Duration.between(Instant.now(), due), MAX_SLEEP)));
    }
    health.setNextSync(null);
    return !control.isSessionEnding() && !Instant.now().isBefore(due);
  }
}
