package dev.firn.engine.service;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.context.PipelineControl;
import dev.firn.source.Source;
import dev.firn.source.support.Hosts;
import dev.firn.source.support.LockFailures;
import dev.firn.source.support.PipelineFileLock;
import java.time.Duration;
import java.util.Collections;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A service's side of the {@link Lease}: it waits for the lease, takes it, and keeps it until the
 * service ends. A thread of its own reads the lease once per commit interval, answers challenges,
 * and receives requests. If it finds that the lease has gone to another, it ends the session.
 */
final class ServiceLease implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(ServiceLease.class);
  private static final Duration MIN_POLL_INTERVAL = Duration.ofSeconds(1);
  static final Duration MAX_POLL_INTERVAL = Duration.ofSeconds(10);
  private static final Duration HANDSHAKE_POLL_INTERVAL = Duration.ofMillis(200);
  private static final Duration REQUEST_POLL_INTERVAL = Duration.ofSeconds(2);

  /** A lake that does not answer must not keep the service from ending. */
  private static final Duration RELEASE_TIMEOUT = Duration.ofSeconds(5);

  /** Nor must it keep a session's failure from being reported. */
  private static final Duration REPORT_TIMEOUT = Duration.ofSeconds(2);

  private final Lease.Holder self =
      new Lease.Holder(
          HexFormat.of().toHexDigits(UUID.randomUUID().getLeastSignificantBits()),
          ProcessHandle.current().pid(),
          Hosts.localName());
  private final PipelineControl control;
  private final ServiceTable table;
  private final HolderLocks locks;
  private final HolderWatch watch;
  private final Semaphore wakeUp = new Semaphore(0);
  private final RequestInbox inbox = new RequestInbox(wakeUp::release);
  private final AtomicReference<CompletableFuture<Boolean>> nextPoll =
      new AtomicReference<>(new CompletableFuture<>());
  private final Thread thread = DaemonThreads.newThread("firn-lease", this::keep);
  private volatile Runnable onPoll = () -> {};
  private volatile @Nullable PipelineFileLock fileLock;
  private volatile Duration promisedInterval = MIN_POLL_INTERVAL;
  private volatile String source = "";
  private volatile @Nullable Error fatal;

  /** A service that has no session any more, but whose connections may still have the lock. */
  private Lease.@Nullable Holder staleLockHolder;

  private volatile boolean held;
  private volatile boolean writing;
  private volatile boolean closed;

  ServiceLease(PipelineControl control, Supplier<Lake> lakes, Supplier<Source> sources) {
    this.control = control;
    this.table = new ServiceTable(control.settings(), lakes);
    this.locks = new HolderLocks(control.settings(), sources);
    this.watch = new HolderWatch(table, locks);
  }

  /** Starts the thread. It calls the listener, which must not block, after each reading. */
  void start(Runnable listener) {
    onPoll = listener;
    thread.start();
  }

  boolean isHeld() {
    return held;
  }

  /** How often the holder and a standby read the lease. */
  Duration pollInterval() {
    return pollInterval(control.settings());
  }

  static Duration pollInterval(PipelineSettings settings) {
    Duration interval = settings.commit().interval();
    return Collections.min(
        List.of(MAX_POLL_INTERVAL, Collections.max(List.of(MIN_POLL_INTERVAL, interval))));
  }

  /**
   * Names another service that has the lease. Call it again and again: it ends the lease of a
   * holder once that proves to be gone.
   */
  Optional<String> findOtherHolder() {
    // A lease of its own is left by a write that seemed to fail.
    if (fileLock != null && !held && table.read().isHeldBy(self)) {
      return Optional.empty();
    }
    Optional<Lease> other = watch.look(UnaryOperator.identity()).lease();
    other.ifPresent(lease -> staleLockHolder = lease.writing() ? lease.holder() : null);
    return other.map(lease -> lease.holder().toString());
  }

  /** Notes that a session has failed, whose lock the server keeps if the connection is frozen. */
  void suspectOwnLock() {
    if (held) {
      staleLockHolder = self;
    }
  }

  /**
   * Breaks the source's lock if a failed session or the lease's last holder has it. Call it
   * whenever the lock is refused, as an earlier try may have failed.
   */
  void breakStaleLock() {
    try {
      if (staleLockHolder != null && (held || table.read().lease().isEmpty())) {
        locks.breakLock(staleLockHolder);
      }
    } catch (FirnException e) {
      LOG.warn("Could not end the connections of the last session. {}", e.getMessage());
    }
  }

  /** Takes the lease as {@link #hold} does, for a service that has locked this source. */
  void holdWriting(Source locked) {
    source = Lease.identify(locked);
    staleLockHolder = null;
    hold(true);
  }

  /** Throws the error that has ended the lease's thread, and with it stopped the service. */
  void throwIfBroken() {
    Error error = fatal;
    if (error != null) {
      throw error;
    }
  }

  /**
   * Takes the lease if it is free, and says in it whether this service has the source's lock.
   *
   * @throws FirnException.OutsideFailure of {@link LockFailures} if another service has the lease
   */
  synchronized void hold(boolean hasSourceLock) {
    if (fileLock == null) {
      fileLock = locks.lockFile(self);
    }
    writing = hasSourceLock;
    ServiceState state = renew(true);
    if (!held) {
      throw LockFailures.alreadyLocked(
          control.settings().name(), state.lease().orElseThrow().holder().toString());
    }
  }

  /**
   * Says that the source's lock is about to be given back. Otherwise a standby would take the free
   * lock for a sign that this service is gone. It also finds out whether the lease was lost, unless
   * the lake is slow to say.
   */
  void stopWriting() {
    writing = false;
    if (!control.isStopped()) {
      CompletableFuture<Boolean> polled = requireNonNull(nextPoll.get());
      wakeUp.release();
      polled
          .copy()
          .completeOnTimeout(false, REPORT_TIMEOUT.toMillis(), TimeUnit.MILLISECONDS)
          .join();
    }
  }

  /** Whether a request is ready to be {@linkplain #take taken}. It does no I/O. */
  boolean hasRequest() {
    return inbox.next(request -> true).isPresent();
  }

  /** Takes the oldest request that is ready. The lake says that it runs before this returns. */
  Optional<ReceivedRequest> take(Predicate<Request> wanted) {
    if (inbox.next(wanted).isEmpty()) {
      return Optional.empty();
    }
    synchronized (this) {
      while (true) {
        ReceivedRequest next = inbox.next(wanted).orElse(null);
        if (next == null) {
          return Optional.empty();
        }
        next.markRunning();
        try {
          renew(false);
        } catch (RuntimeException e) {
          next.reply(new Reply.Waiting());
          throw e;
        }
        if (!next.isWithdrawn()) {
          return Optional.of(next);
        }
      }
    }
  }

  /** Gives the lease back, so that a standby need not wait. */
  @Override
  public void close() {
    closed = true;
    wakeUp.release();
    boolean interrupted = Thread.interrupted();
    try {
      thread.join(RELEASE_TIMEOUT.toMillis());
    } catch (InterruptedException e) {
      interrupted = true;
    } finally {
      unlockFile();
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
  }

  private synchronized void poll() {
    CompletableFuture<Boolean> polled = nextPoll.getAndSet(new CompletableFuture<>());
    try {
      if (held) {
        renew(false);
      }
    } finally {
      polled.complete(true);
    }
  }

  private ServiceState renew(boolean mayTake) {
    long readAt = System.nanoTime();
    Duration interval = pollInterval();
    ServiceState state =
        table.update(
            latest -> {
              if (latest.isHeldBy(self)) {
                return renewed(latest, interval);
              }
              return mayTake && latest.lease().isEmpty()
                  ? ServiceState.VACANT
                      .withLease(new Lease(self, interval, writing, 0, false, source))
                      .withReport(ServiceReport.next(Optional.empty(), control))
                  : latest;
            });
    boolean before = held;
    held = state.isHeldBy(self);
    promisedInterval = interval;
    if (held && !before) {
      locks.removeFilesExcept(self);
    } else if (before && !held) {
      LOG.warn("This service was taken for gone, and has lost its lease.");
      locks.distrust();
      control.abandonSession();
    }
    if (!held) {
      unlockFile();
      locks.removeFile(self);
    }
    inbox.update(held ? state : ServiceState.VACANT, readAt);
    return state;
  }

  private void unlockFile() {
    PipelineFileLock lock = fileLock;
    fileLock = null;
    if (lock != null) {
      lock.close();
    }
  }

  private ServiceState renewed(ServiceState state, Duration interval) {
    Lease lease = state.lease().orElseThrow();
    ServiceState answered =
        state
            .withLease(new Lease(self, interval, writing, lease.renewals(), false, source))
            .withRequests(inbox.withReplies(state.requests(), lease.challenged()))
            .withReport(ServiceReport.next(state.report(), control));
    return answered.equals(state)
        ? state
        : answered.withLease(
            new Lease(self, interval, writing, lease.renewals() + 1, false, source));
  }

  private void keep() {
    try (table) {
      while (awaitNextPoll()) {
        try {
          poll();
          onPoll.run();
        } catch (FirnException e) {
          LOG.debug("Could not renew the lease", e);
        } catch (RuntimeException e) {
          LOG.warn("This is a fault in Firn. Please report it.", e);
        }
      }
      release();
    } catch (FirnException e) {
      LOG.debug("Could not give the lease back", e);
    } catch (Error e) {
      // Without this thread the service would write on, deaf to standbys and commands.
      fatal = e;
      control.stop();
    }
  }

  /** Returns false once the service ends. */
  private boolean awaitNextPoll() {
    Duration pause = promisedInterval;
    if (inbox.hasUnconfirmed()) {
      pause = HANDSHAKE_POLL_INTERVAL;
    } else if (inbox.hasWaitingCommand()) {
      pause = Collections.min(List.of(pause, REQUEST_POLL_INTERVAL));
    }
    try {
      if (wakeUp.tryAcquire(pause.toMillis(), TimeUnit.MILLISECONDS)) {
        wakeUp.drainPermits();
      }
      return !closed;
    } catch (InterruptedException e) {
      return false;
    }
  }

  private synchronized void release() {
    boolean mayHold = held || fileLock != null;
    held = false;
    inbox.update(ServiceState.VACANT, System.nanoTime());
    if (mayHold) {
      table.update(latest -> latest.isHeldBy(self) ? ServiceState.VACANT : latest);
      // If that fails the file stays, to tell the next service here that this one is gone.
      locks.removeFile(self);
    }
  }
}
