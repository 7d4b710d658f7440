package dev.firn.engine.internal.run;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.settings.Schedule;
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
  private static final Duration FIRST_RETRY = Duration.ofSeconds(1);
  private static final Duration LONGEST_RETRY = Duration.ofMinutes(1);

  /** A wait for a time of day looks at the clock this often, as the clock may be set. */
  private static final Duration LONGEST_SLEEP = Duration.ofMinutes(1);

  /** One connection to the source, and the work done over it. */
  interface Runs {
    Outcome execute(PipelineSettings settings, Goal goal);
  }

  private final Control control;
  private final PipelineSettings initial;
  private final Runs runs;
  private final BooleanSupplier established;
  private Duration delay = FIRST_RETRY;

  /**
   * Of the last scheduled sync. Empty before the first, and if that was cut short and so is still
   * due.
   */
  private Optional<Instant> lastStart = Optional.empty();

  private boolean paused;

  /** Outside failures are outlasted once the service is established: it has had the pipeline. */
  ServiceLoop(Control control, Runs runs, BooleanSupplier established) {
    this.control = control;
    this.initial = control.settings();
    this.runs = runs;
    this.established = established;
  }

  void run() {
    boolean first = true;
    while (!control.isStopped()) {
      PipelineSettings settings = control.begin();
      if (paused != settings.service().paused()) {
        paused = !paused;
        LOG.info(paused ? "Paused. The source keeps its log meanwhile." : "Resumed.");
      }
      Optional<Schedule> schedule = settings.service().schedule();
      if (paused) {
        control.sleep(LONGEST_SLEEP);
      } else if (schedule.isEmpty()) {
        follow(settings, first);
      } else if (lastStart.isEmpty() || awaitTurn(schedule.get())) {
        sync(settings, first);
      }
      first = false;
    }
  }

  private void follow(PipelineSettings settings, boolean first) {
    long started = System.nanoTime();
    try {
      runs.execute(settings, new Goal(Goal.Extent.UNTIL_STOPPED, Goal.Recopy.NONE));
    } catch (FirnException e) {
      outlast(e, first);
      delay = System.nanoTime() - started > LONGEST_RETRY.toNanos() ? FIRST_RETRY : delay;
      LOG.warn("{} Retrying in {} s.", e.getMessage(), delay.toSeconds());
      control.sleep(delay);
      delay = Collections.min(List.of(delay.multipliedBy(2), LONGEST_RETRY));
    }
  }

  private void sync(PipelineSettings settings, boolean first) {
    lastStart = Optional.of(Instant.now());
    try {
      Outcome outcome = runs.execute(settings, new Goal(Goal.Extent.CATCH_UP, Goal.Recopy.NONE));
      LOG.info(outcome.describe(settings.name()));
      lastStart = outcome.stopped() ? Optional.empty() : lastStart;
    } catch (FirnException e) {
      outlast(e, first);
      LOG.warn("{} The next scheduled sync tries again.", e.getMessage());
    }
  }

  private void outlast(FirnException failure, boolean first) {
    // What a live change has broken, another can mend.
    boolean mayPass =
        failure instanceof FirnException.OutsideFailure
            || (failure instanceof FirnException.BadSettings
                && !control.settings().hasRulesOf(initial));
    if (!mayPass || (first && !established.getAsBoolean()) || control.isStopped()) {
      throw failure;
    }
    control.activity().failed(failure.getMessage());
  }

  /** Returns false if the wait was cut short. */
  private boolean awaitTurn(Schedule schedule) {
    Instant due = schedule.next(Instant.now(), lastStart);
    control.activity().waitsFor(due);
    while (!control.isCutShort() && Instant.now().isBefore(due)) {
      control.sleep(Collections.min(List.of(Duration.between(Instant.now(), due), LONGEST_SLEEP)));
    }
    control.activity().waitsFor(null);
    return !control.isCutShort();
  }
}
