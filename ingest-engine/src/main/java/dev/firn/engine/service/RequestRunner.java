package dev.firn.engine.service;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.context.PipelineControl;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Carries out the requests that a service receives. A continuous session takes any number of them
 * beside its stream. Between sessions they run one by one, just as their commands would alone.
 */
final class RequestRunner {
  private static final Logger LOG = LoggerFactory.getLogger(RequestRunner.class);

  /**
   * A request that a session has.
   *
   * @param failsWithSession false if it can do without a session, or came after the session's
   *     start, which may then have failed at the very gap that the request would mend
   */
  private record Job(
      ReceivedRequest request, CompletableFuture<?> result, boolean failsWithSession) {}

  private final ServiceEngine engine;
  private final PipelineControl control;
  private final ServiceLease lease;
  private final List<Job> jobs = new ArrayList<>();
  private boolean inSession;

  RequestRunner(ServiceEngine engine, PipelineControl control, ServiceLease lease) {
    this.engine = engine;
    this.control = control;
    this.lease = lease;
  }

  /** Gives new requests to the session, or else wakes the service. For the lease's thread. */
  synchronized void dispatch() {
    if (inSession && !control.isSessionEnding()) {
      startJobs(false);
    } else if (lease.hasRequest()) {
      control.wake();
    }
  }

  /** Runs a continuous session, with the requests that are there and those that come. */
  void runBeside(Runnable session) {
    FirnException failure = null;
    try {
      synchronized (this) {
        inSession = true;
        startJobs(true);
      }
      session.run();
    } catch (FirnException e) {
      failure = e;
      throw e;
    } finally {
      endJobs(failure);
    }
  }

  /** Runs the oldest request that passes a test on this thread. Returns false if there is none. */
  boolean runNextAlone(Predicate<Operation<?>> wanted) {
    Optional<ReceivedRequest> next =
        lease.take(request -> engine.operationFor(request).map(wanted::test).orElse(true));
    next.ifPresent(request -> accept(request).ifPresent(operation -> runAlone(operation, request)));
    return next.isPresent();
  }

  private <T> void runAlone(Operation<T> operation, ReceivedRequest request) {
    AtomicBoolean running = new AtomicBoolean(true);
    request.whenWithdrawn(
        () -> {
          if (running.get()) {
            control.endSession();
          }
        });
    Reply reply;
    try {
      reply = new Reply.Done(operation.toJson(operation.runAlone(control.settings())));
    } catch (FirnException e) {
      reply = failed(e);
    } finally {
      running.set(false);
    }
    // New settings or a stop may have cut it short.
    request.reply(control.isSessionEnding() ? new Reply.Waiting() : reply);
  }

  private void startJobs(boolean fromStart) {
    jobs.removeIf(job -> job.result.isDone());
    for (Optional<ReceivedRequest> next = lease.take(any -> true);
        next.isPresent();
        next = lease.take(any -> true)) {
      ReceivedRequest request = next.get();
      accept(request)
          .ifPresent(
              operation ->
                  jobs.add(
                      new Job(
                          request,
                          start(operation, request),
                          fromStart && operation.needsSession())));
    }
  }

  @SuppressWarnings("FutureReturnValueIgnored") // the callback only stores the reply
  private <T> CompletableFuture<T> start(Operation<T> operation, ReceivedRequest request) {
    CompletableFuture<T> result = operation.runBeside(control.settings());
    request.whenWithdrawn(() -> result.cancel(false));
    result.whenComplete(
        (value, failure) -> {
          if (!result.isCancelled()) {
            request.reply(
                failure == null ? new Reply.Done(operation.toJson(value)) : failed(failure));
          }
        });
    return result;
  }

  private synchronized void endJobs(@Nullable FirnException failure) {
    inSession = false;
    for (Job job : jobs) {
      if (!job.result.isDone() && job.result.cancel(false)) {
        job.request.reply(
            failure != null && job.failsWithSession ? failed(failure) : new Reply.Waiting());
      }
    }
    jobs.clear();
  }

  /** The operation to carry out. If there is none, the request has been declined. */
  private Optional<Operation<?>> accept(ReceivedRequest received) {
    Request request = received.request();
    PipelineSettings settings = control.settings();
    Operation<?> operation = engine.operationFor(request).orElse(null);
    if (operation == null) {
      received.reply(
          new Reply.Declined(
              "is a release that cannot do this. Nothing was changed. Upgrade it, or pause it and"
                  + " run the command again."));
      return Optional.empty();
    }
    if (!operation.toRequest(settings).settings().equals(request.settings())) {
      received.reply(
          new Reply.Declined(
              "has other settings for this than the command's pipeline file. Nothing was changed."
                  + " Restart the service with this file, or give the command the service's."));
      return Optional.empty();
    }
    LOG.info("Carrying out a request: {} {}", request.kind(), request.arguments());
    received.reportProgress(operation::progress);
    return Optional.of(operation);
  }

  private static Reply failed(Throwable failure) {
    Optional<FirnException> explained = Failures.findFirnException(failure);
    if (explained.isPresent()) {
      LOG.warn("A request has failed: {}", explained.get().getMessage());
      return Reply.Failed.of(explained.get());
    }
    // Its message is not known to be free of values and secrets, so it stays out of the lake.
    LOG.warn("A request has failed. This is a fault in Firn. Please report it.", failure);
    return Reply.Failed.of(
        new FirnException.OutsideFailure(
            "The service has met a fault in Firn, which its log shows. What was committed is"
                + " intact."));
  }
}
