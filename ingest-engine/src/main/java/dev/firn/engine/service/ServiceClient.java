package dev.firn.engine.service;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.engine.context.PipelineControl;
import dev.firn.source.Source;
import dev.firn.source.support.LockFailures;
import dev.firn.source.support.Timeouts;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A command's side of the {@link ServiceTable}. Use it from one thread. */
public final class ServiceClient implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(ServiceClient.class);
  private static final Duration MIN_POLL_INTERVAL = Duration.ofMillis(100);
  private static final Duration MAX_POLL_INTERVAL = Duration.ofSeconds(3);

  /** The pause between two readings is this fraction of the time waited so far. */
  private static final int WAIT_PER_PAUSE = 20;

  private final PipelineControl control;
  private final ServiceTable table;
  private final HolderLocks locks;
  private final Supplier<Source> sources;
  private final long started = System.nanoTime();

  public ServiceClient(PipelineControl control, Supplier<Lake> lakes, Supplier<Source> sources) {
    this.control = control;
    this.sources = sources;
    this.table = new ServiceTable(control.settings(), lakes);
    this.locks = new HolderLocks(control.settings(), sources);
  }

  /** Whether a service says that it has the source's lock, and is not known to be gone. */
  public boolean isServiceWriting() {
    return table
        .read()
        .lease()
        .filter(lease -> lease.writing() && !locks.proveGone(lease))
        .isPresent();
  }

  /**
   * Fails if a service is writing, for a source whose own lock does not reach other machines. After
   * a crash of the service on another machine this waits once, until its lease has timed out.
   */
  public void requireNoServiceWriting() {
    HolderWatch watch = new HolderWatch(table, locks);
    Lease lease = table.read().lease().orElse(null);
    if (lease != null && lease.writing()) {
      LOG.info("Asking whether the service, {}, is still there.", lease.holder());
    }
    while (lease != null && lease.writing()) {
      if (watch.hasAnswered() || control.isStopped()) {
        throw LockFailures.alreadyLocked(control.settings().name(), lease.holder().toString());
      }
      pause();
      lease = watch.look(UnaryOperator.identity()).lease().orElse(null);
    }
  }

  /**
   * Has the service carry out a request, shows its progress, and returns the result. If the service
   * goes away, its successor gets the request.
   *
   * @param readsSource whether only a service with the same source may carry it out
   * @return empty if there is no service to do it, so that the command has to do it itself
   * @throws FirnException what the service has failed with, or that the command was stopped
   */
  public Optional<JsonNode> call(Request request, boolean readsSource) {
    if (table.read().lease().isEmpty()) {
      return Optional.empty();
    }
    String source = readsSource ? identifySource() : "";
    String id = UUID.randomUUID().toString();
    HolderWatch watch = new HolderWatch(table, locks);
    @Nullable Lease service = null;
    long serviceSeenAt = 0;
    long lakeSeenAt = System.nanoTime();
    try (RequestProgress progress = new RequestProgress(control.activity())) {
      for (; !control.isStopped(); pause()) {
        ServiceState state;
        String known = source;
        try {
          state =
              watch.look(
                  latest ->
                      latest.lease().filter(it -> mayRead(it, known)).isPresent()
                          ? latest.withHeartbeat(id, request)
                          : latest);
          lakeSeenAt = System.nanoTime();
        } catch (FirnException.OutsideFailure e) {
          if (service == null || System.nanoTime() - lakeSeenAt > Timeouts.STALL.toNanos()) {
            throw e;
          }
          LOG.debug("Could not ask the service", e);
          continue;
        }
        Lease lease = state.lease().orElse(null);
        if (lease == null) {
          // A restart of the service, or its standby, keeps the other tables fresher than a
          // command would that took the lock for a long copy.
          if (service == null || lakeSeenAt - serviceSeenAt > service.timeout().toNanos()) {
            return Optional.empty();
          }
          progress.say("The service has ended. Waiting for another to take over.");
          continue;
        }
        if (watch.hasAnswered()) {
          service = lease;
        }
        serviceSeenAt = lakeSeenAt;
        if (watch.hasAnswered() && !mayRead(lease, source)) {
          // The server may have restarted meanwhile.
          source = identifySource();
        }
        Reply reply = state.request(id).map(ServiceState.Entry::reply).orElse(new Reply.Waiting());
        if (reply instanceof Reply.Waiting && watch.hasAnswered() && !mayRead(lease, source)) {
          reply =
              new Reply.Declined(
                  "reads another source than the command's pipeline file leads to. Nothing was"
                      + " changed. Restart the service with this file, or give the command the"
                      + " service's.");
        }
        if (reply instanceof Reply.Waiting || reply instanceof Reply.Running) {
          progress.show(lease.holder(), reply);
        } else {
          withdraw(id);
          return result(reply, lease);
        }
      }
    }
    throw new FirnException.OutsideFailure(
        withdraw(id)
            ? "Stopped by a signal. The service finishes the copies that it has begun, and leaves"
                + " the rest undone."
            : "Stopped by a signal before the service began. Nothing was changed.");
  }

  @Override
  public void close() {
    table.close();
  }

  private String identifySource() {
    try (Source source = sources.get()) {
      return Lease.identify(source);
    }
  }

  /**
   * Whether a service is fit to read the source of this identity. One that has not seen its source
   * yet is not. It is not writing either, so the command can do the work.
   */
  private static boolean mayRead(Lease lease, String source) {
    return source.isEmpty() || lease.hasSource(source);
  }

  private static Optional<JsonNode> result(Reply reply, Lease lease) {
    if (reply instanceof Reply.Failed failed) {
      throw failed.toException();
    }
    if (reply instanceof Reply.Declined declined) {
      if (lease.writing()) {
        throw new FirnException.BadSettings(
            "The service, %s, %s".formatted(lease.holder(), declined.reason()));
      }
      return Optional.empty();
    }
    return Optional.of(((Reply.Done) reply).result());
  }

  /** Removes the request, and returns whether the service may have begun with it. */
  private boolean withdraw(String id) {
    boolean[] begun = {true};
    try {
      table.update(
          latest -> {
            begun[0] =
                latest.request(id).filter(it -> !(it.reply() instanceof Reply.Waiting)).isPresent();
            return latest.without(id);
          });
      return begun[0];
    } catch (FirnException.OutsideFailure e) {
      LOG.debug("Could not remove the request, which the service will do", e);
      return true;
    }
  }

  private void pause() {
    Duration share = Duration.ofNanos((System.nanoTime() - started) / WAIT_PER_PAUSE);
    control.sleep(
        Collections.min(
            List.of(MAX_POLL_INTERVAL, Collections.max(List.of(MIN_POLL_INTERVAL, share)))));
  }
}
