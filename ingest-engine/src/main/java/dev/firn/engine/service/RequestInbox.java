package dev.firn.engine.service;

import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;

/**
 * What the service knows of the requests in the lake. Thread-safe, and does no I/O.
 *
 * <p>A request starts only while its command is known to be waiting for it, which takes a heartbeat
 * between two readings that are close together. So the request of a command that was killed never
 * runs later, not even in a service that was frozen meanwhile. Work that has begun goes on without
 * its command.
 */
final class RequestInbox {
  /** How long a result waits for a command that has fallen silent. */
  private static final Duration RESULT_RETENTION = Duration.ofHours(1);

  private static final class Tracked {
    private final ReceivedRequest request;
    private long heartbeats;
    private boolean confirmed;

    /** A time at or after which the command was last alive, once it is confirmed. */
    private long heardAt;

    Tracked(ReceivedRequest request, long heartbeats, long now) {
      this.request = request;
      this.heartbeats = heartbeats;
      this.heardAt = now;
    }

    boolean isSilentFor(Duration time) {
      return System.nanoTime() - heardAt > time.toNanos();
    }

    boolean isWaiting() {
      return request.currentReply() instanceof Reply.Waiting;
    }
  }

  private final Runnable onReply;
  private final Map<String, Tracked> requests = new LinkedHashMap<>();
  private Duration timeout = Duration.ZERO;
  private long lastReadAt = System.nanoTime();

  RequestInbox(Runnable onReply) {
    this.onReply = onReply;
  }

  /**
   * Takes in a reading of the lake.
   *
   * @param readAt when the reading began
   */
  void update(ServiceState state, long readAt) {
    List<Tracked> gone = new ArrayList<>();
    synchronized (this) {
      timeout = state.lease().map(Lease::timeout).orElse(timeout);
      for (String id : List.copyOf(requests.keySet())) {
        if (state.request(id).isEmpty()) {
          gone.add(requests.remove(id));
        }
      }
      for (ServiceState.Entry entry : state.requests()) {
        Tracked known = requests.get(entry.id());
        if (known == null) {
          ReceivedRequest request = new ReceivedRequest(entry.request(), onReply);
          requests.put(entry.id(), new Tracked(request, entry.heartbeats(), readAt));
        } else if (known.heartbeats != entry.heartbeats()) {
          known.heartbeats = entry.heartbeats();
          known.heardAt = lastReadAt;
          known.confirmed = true;
        }
      }
      lastReadAt = readAt;
    }
    gone.forEach(tracked -> tracked.request.withdraw());
  }

  /**
   * The stored requests with this service's replies, and without those that nobody waits for.
   *
   * @param withProgress whether mere progress is worth a write
   */
  synchronized List<ServiceState.Entry> withReplies(
      List<ServiceState.Entry> stored, boolean withProgress) {
    List<ServiceState.Entry> entries = new ArrayList<>();
    for (ServiceState.Entry entry : stored) {
      Tracked known = requests.get(entry.id());
      Reply reply = known == null ? entry.reply() : known.request.currentReply();
      if (known == null) {
        entries.add(entry);
      } else if (reply.getClass() != entry.reply().getClass()) {
        entries.add(entry.withReply(reply));
      } else if (reply instanceof Reply.Running) {
        entries.add(withProgress ? entry.withReply(reply) : entry);
      } else if (known.heartbeats != entry.heartbeats()
          || !known.isSilentFor(reply instanceof Reply.Waiting ? timeout : RESULT_RETENTION)) {
        entries.add(entry);
      }
    }
    return entries;
  }

  /** The oldest request that may start now. */
  synchronized Optional<ReceivedRequest> next(Predicate<Request> wanted) {
    return requests.values().stream()
        .filter(known -> known.confirmed && known.isWaiting() && !known.isSilentFor(timeout))
        .map(known -> known.request)
        .filter(received -> wanted.test(received.request()))
        .findFirst();
  }

  /** Whether a request has just come, and waits for its command's next heartbeat. */
  synchronized boolean hasUnconfirmed() {
    return requests.values().stream().anyMatch(known -> !known.confirmed);
  }

  synchronized boolean hasWaitingCommand() {
    return requests.values().stream().anyMatch(known -> !known.isSilentFor(timeout));
  }
}
