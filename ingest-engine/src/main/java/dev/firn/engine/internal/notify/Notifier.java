package dev.firn.engine.internal.notify;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.engine.config.NotifySettings;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.context.PipelineControl;
import dev.firn.engine.context.PipelineHealth;
import dev.firn.engine.context.TableConditions.TableCondition;
import dev.firn.engine.plan.TableState;
import dev.firn.source.support.LockFailures;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Semaphore;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Tells {@code notify.url} of each occurrence once, on a thread of its own.
 *
 * <p>It compares what is so, by {@link PipelineActivity}, with what the receiver has been told, by
 * {@link SentNotifications}, and posts the difference. Only what the receiver has taken is
 * recorded. So nothing waits in a queue that a process could take with it: what one {@code sync}
 * could not deliver, the next finds untold.
 */
public final class Notifier {
  private static final Logger LOG = LoggerFactory.getLogger(Notifier.class);
  private static final Duration POLL_INTERVAL = Duration.ofMillis(250);
  private static final Duration MAX_RETRY_DELAY = Duration.ofSeconds(30);

  /** How long a command waits at its end for the receiver. */
  private static final Duration MAX_FINAL_DELIVERY = Duration.ofSeconds(3);

  /** How long it waits in all, as the record in the lake has to be read and written too. */
  private static final Duration MAX_FINAL_WAIT = Duration.ofSeconds(20);

  /** How the command has ended, if it has. */
  private enum Ending {
    NOT_YET,
    CAUGHT_UP,
    FAILED,
    /** In a way that says nothing of the pipeline's health. */
    OTHERWISE
  }

  /** The pause after a failure, which doubles with each further one. */
  private static final class Backoff {
    private Duration delay = Duration.ZERO;
    private long due = System.nanoTime();

    boolean isDue() {
      return System.nanoTime() - due >= 0;
    }

    void record(boolean worked) {
      Duration longer = delay.multipliedBy(2).plus(POLL_INTERVAL);
      Duration next = longer.compareTo(MAX_RETRY_DELAY) < 0 ? longer : MAX_RETRY_DELAY;
      delay = worked ? Duration.ZERO : next;
      due = System.nanoTime() + delay.toNanos();
    }
  }

  private final String pipeline;
  private final PipelineActivity activity;
  private final Webhook webhook;
  private final SentNotifications sent;
  private final Semaphore wakeUps = new Semaphore(0);
  private volatile Ending ending = Ending.NOT_YET;

  // The rest belongs to the notifier's thread.
  private final Map<Notification, Instant> unsent = new LinkedHashMap<>();
  private final Map<Notification, Instant> followedSince = new HashMap<>();
  private Backoff receiverRetry = new Backoff();
  private final Backoff lakeRetry = new Backoff();
  private boolean sawTrouble;
  private boolean standby;
  private Optional<PipelineHealth.Failure> standbyFailure = Optional.empty();
  private @Nullable Long deadline;
  private @Nullable String refusal;

  private Notifier(
      PipelineSettings settings,
      NotifySettings target,
      Supplier<Lake> lakes,
      PipelineActivity activity) {
    this.pipeline = settings.name();
    this.activity = activity;
    this.webhook = new Webhook(target.url());
    this.sent = new SentNotifications(settings, lakes);
    this.standby = activity.health().standby().isPresent();
  }

  /** Runs a service, and notifies of what happens meanwhile if the settings ask for that. */
  public static void duringService(
      PipelineSettings settings, Supplier<Lake> lakes, PipelineControl control, Runnable service) {
    Supplier<Boolean> command =
        () -> {
          service.run();
          return true;
        };
    duringCommand(settings, lakes, control, command, unused -> false, true);
  }

  /**
   * The same for a command that ends by itself.
   *
   * @param caughtUp whether a result means that every table has been followed or parked
   * @param unattended whether its failure is the pipeline's, rather than news for whoever typed it
   */
  public static <T> T duringCommand(
      PipelineSettings settings,
      Supplier<Lake> lakes,
      PipelineControl control,
      Supplier<T> command,
      Predicate<T> caughtUp,
      boolean unattended) {
    NotifySettings target = settings.notifications().orElse(null);
    if (target == null) {
      return command.get();
    }
    Notifier notifier = new Notifier(settings, target, lakes, control.activity());
    Thread thread = new Thread(notifier::run, "firn-notify");
    thread.setDaemon(true);
    thread.start();
    Ending ending = Ending.OTHERWISE;
    try {
      T result = command.get();
      ending = caughtUp.test(result) ? Ending.CAUGHT_UP : ending;
      return result;
    } catch (RuntimeException | Error e) {
      boolean locked = e instanceof FirnException known && LockFailures.holder(known).isPresent();
      ending = unattended && !locked && !control.isStopped() ? Ending.FAILED : ending;
      throw e;
    } finally {
      notifier.finish(ending, thread);
    }
  }

  private void finish(Ending how, Thread thread) {
    ending = how;
    wakeUps.release();
    try {
      thread.join(MAX_FINAL_WAIT.toMillis());
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private void run() {
    try {
      while (ending == Ending.NOT_YET) {
        step(Ending.NOT_YET);
        wakeUps.tryAcquire(POLL_INTERVAL.toNanos(), NANOSECONDS);
      }
      receiverRetry = new Backoff();
      while (step(ending) && !isPastDeadline()) {
        NANOSECONDS.sleep(POLL_INTERVAL.toNanos());
      }
      if (sent.hasUnstoredChanges()) {
        sent.synchronize();
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    } catch (RuntimeException e) {
      // Its message could quote the URL.
      LOG.error("Notifications have stopped, after a {}.", e.getClass().getName());
    }
  }

  /** Returns whether something is left to deliver. */
  private boolean step(Ending how) throws InterruptedException {
    standby = activity.health().standby().isPresent() || (standby && isStandbyWithoutLake());
    if (standby) {
      sent.invalidate();
      unsent.clear();
      sawTrouble = false;
      return false;
    }
    observe(how);
    if (!sent.isRead() || (!unsent.isEmpty() && !sent.pipelineExists()) || isRereadDue()) {
      synchronize();
      observe(how);
    }
    if (!unsent.isEmpty() && receiverRetry.isDue()) {
      deliver(how);
      // A failure that has just been told may be over already.
      observe(how);
    }
    if (sent.hasUnstoredChanges()) {
      synchronize();
    }
    return unsent.keySet().stream().anyMatch(this::maySend);
  }

  /**
   * A standby that cannot read the lake cannot know that the other instance has gone, and leaves
   * the telling to that one. The lake is asked once for each failed attempt, since a failure may
   * still show after the lake is back.
   */
  private boolean isStandbyWithoutLake() {
    Optional<PipelineHealth.Failure> failure = activity.health().failure();
    if (failure.isEmpty()) {
      return false;
    }
    boolean isNew = failure.get().retryAt().isPresent() && !failure.equals(standbyFailure);
    standbyFailure = failure;
    return !isNew || !sent.synchronize();
  }

  /**
   * A command may have told of the same since the record was read. A failure does not wait for a
   * reading, as the lake may be what hangs.
   */
  private boolean isRereadDue() {
    return !unsent.isEmpty() && receiverRetry.isDue() && !unsent.containsKey(Notification.FAILING);
  }

  private void synchronize() {
    if (lakeRetry.isDue()) {
      lakeRetry.record(sent.synchronize());
    }
  }

  private void observe(Ending how) {
    Map<String, TableCondition> tables = new HashMap<>();
    for (TableCondition table : activity.tables().all()) {
      tables.put(table.name(), table);
      if (table.status() == TableState.Status.PARKED) {
        occurred(Notification.parked(table.name()));
      }
      table.heldColumns().forEach(held -> occurred(Notification.held(table.name(), held.name())));
    }
    sent.removeIf(told -> !told.table().isEmpty() && hasEnded(told, tables.get(told.table()), how));
    observeHealth(how);
    unsent.keySet().removeIf(sent::contains);
  }

  private void observeHealth(Ending how) {
    Optional<PipelineHealth.Decision> decision = activity.health().decision();
    if (decision.isPresent() || activity.health().failure().isPresent() || how == Ending.FAILED) {
      sawTrouble = true;
      unsent.remove(Notification.RECOVERED);
      boolean gap = decision.filter(PipelineHealth.Decision::gap).isPresent();
      occurred(gap ? Notification.GAP : Notification.FAILING);
      return;
    }
    // A new process knows of no trouble at first, so it has to show that it works.
    boolean works = sawTrouble || how == Ending.CAUGHT_UP || activity.currentAsOf().isPresent();
    if (works && (sent.contains(Notification.FAILING) || sent.contains(Notification.GAP))) {
      occurred(Notification.RECOVERED);
    }
  }

  private void occurred(Notification notification) {
    followedSince.remove(notification);
    unsent.putIfAbsent(notification, Instant.now());
  }

  /**
   * Whether what was told of a table is over. A parked table is tried again now and then, and looks
   * well until the attempt fails. So it is back only once the pipeline has caught up with it.
   */
  private boolean hasEnded(Notification told, @Nullable TableCondition table, Ending how) {
    boolean gone =
        table == null
            || (told.kind() == Notification.Kind.PARKED
                ? table.status() != TableState.Status.PARKED
                    && table.status() != TableState.Status.COPYING
                : table.heldColumns().stream().noneMatch(c -> c.name().equals(told.column())));
    if (!gone) {
      followedSince.remove(told);
      return false;
    }
    Instant since = followedSince.computeIfAbsent(told, unused -> Instant.now());
    return how == Ending.CAUGHT_UP || activity.currentAsOf().filter(since::isBefore).isPresent();
  }

  /** Posts in the order in which things happened, until the receiver refuses one. */
  private void deliver(Ending how) throws InterruptedException {
    for (Map.Entry<Notification, Instant> entry : new LinkedHashMap<>(unsent).entrySet()) {
      Notification notification = entry.getKey();
      if (deadline != null && isPastDeadline()) {
        return;
      }
      if (!maySend(notification) || !unsent.containsKey(notification)) {
        continue;
      }
      Optional<String> refused =
          webhook.post(
              notification.toJson(pipeline, entry.getValue()),
              () -> {
                // A slow receiver must not hide what comes and goes meanwhile.
                observe(how);
                return isPastDeadline();
              });
      receiverRetry.record(refused.isEmpty());
      if (refused.isPresent()) {
        if (!refused.get().equals(refusal)) {
          LOG.warn(
              "notify.url has not taken a notification ({}). It is sent again.", refused.get());
        }
        refusal = refused.get();
        return;
      }
      refusal = null;
      unsent.remove(notification);
      if (notification.equals(Notification.RECOVERED)) {
        sent.removeIf(told -> told.table().isEmpty());
      } else {
        sent.add(notification);
      }
      if (isPastDeadline()) {
        return;
      }
    }
  }

  /**
   * A failure is told even if the lake cannot say whether it has been, as the lake may be its
   * cause. It is not told of a pipeline that has never run, which someone is still setting up.
   */
  private boolean maySend(Notification notification) {
    return notification.equals(Notification.FAILING)
        ? sent.pipelineExists()
        : sent.isRead() || notification.equals(Notification.RECOVERED);
  }

  /** The clock starts at the first call after the end, so a slow lake takes none of this time. */
  private boolean isPastDeadline() {
    if (deadline == null && ending != Ending.NOT_YET) {
      deadline = System.nanoTime() + MAX_FINAL_DELIVERY.toNanos();
    }
    return deadline != null && System.nanoTime() - deadline >= 0;
  }
}
