package dev.firn.engine.service;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.source.support.JsonTrees;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * All that the {@link ServiceTable} holds. Requests are addressed to the holder of the lease, and
 * go when the lease does, so no later service finds an old one.
 *
 * @param requests the oldest first
 * @param report how the holder of the lease was doing when it last said so
 * @param lockChallenge an id that the command with the source's lock removes, to show that it is
 *     there; or empty. See {@link LockChallenge}
 */
record ServiceState(
    Optional<Lease> lease,
    List<Entry> requests,
    Optional<ServiceReport> report,
    String lockChallenge) {
  static final ServiceState VACANT =
      new ServiceState(Optional.empty(), List.of(), Optional.empty(), "");
  private static final int FORMAT = 1;

  /**
   * A request with its reply.
   *
   * @param heartbeats counted up by the command for as long as it waits
   */
  record Entry(String id, Request request, long heartbeats, Reply reply) {
    Entry withReply(Reply next) {
      return new Entry(id, request, heartbeats, next);
    }
  }

  boolean isHeldBy(Lease.Holder holder) {
    return lease.filter(held -> held.holder().equals(holder)).isPresent();
  }

  Optional<Entry> request(String id) {
    return requests.stream().filter(entry -> entry.id.equals(id)).findAny();
  }

  ServiceState withLease(Lease next) {
    return new ServiceState(Optional.of(next), requests, report, lockChallenge);
  }

  ServiceState withRequests(List<Entry> next) {
    return new ServiceState(lease, next, report, lockChallenge);
  }

  ServiceState withReport(ServiceReport next) {
    return new ServiceState(lease, requests, Optional.of(next), lockChallenge);
  }

  ServiceState withLockChallenge(String id) {
    return new ServiceState(lease, requests, report, id);
  }

  /** Adds the request, or gives it another heartbeat if it is there. */
  ServiceState withHeartbeat(String id, Request request) {
    Stream<Entry> next =
        request(id).isEmpty()
            ? Stream.concat(
                requests.stream(), Stream.of(new Entry(id, request, 0, new Reply.Waiting())))
            : requests.stream()
                .map(
                    entry ->
                        entry.id.equals(id)
                            ? new Entry(id, entry.request, entry.heartbeats + 1, entry.reply)
                            : entry);
    return withRequests(next.toList());
  }

  ServiceState without(String id) {
    return withRequests(requests.stream().filter(entry -> !entry.id.equals(id)).toList());
  }

  String toJson() {
    ObjectNode json = JsonTrees.versioned(FORMAT);
    lease.ifPresent(held -> json.set("lease", held.toJson()));
    report.ifPresent(last -> json.set("report", last.toJson()));
    if (!lockChallenge.isEmpty()) {
      json.put("lock-challenge", lockChallenge);
    }
    ArrayNode array = json.putArray("requests");
    for (Entry entry : requests) {
      ObjectNode item =
          array
              .addObject()
              .put("id", entry.id)
              .put("kind", entry.request.kind())
              .put("settings", entry.request.settings())
              .put("heartbeats", entry.heartbeats);
      item.set("arguments", entry.request.arguments());
      item.set("reply", entry.reply.toJson());
    }
    return json.toString();
  }

  static ServiceState fromJson(String text) {
    JsonNode json = JsonTrees.versioned(text, FORMAT, "requests");
    return new ServiceState(
        Optional.ofNullable(json.get("lease")).map(Lease::fromJson),
        JsonTrees.list(
            json.path("requests"),
            item ->
                new Entry(
                    item.path("id").asText(),
                    new Request(
                        item.path("kind").asText(),
                        item.path("arguments"),
                        item.path("settings").asText()),
                    item.path("heartbeats").asLong(),
                    Reply.fromJson(item.path("reply")))),
        Optional.ofNullable(json.get("report")).map(ServiceReport::fromJson),
        json.path("lock-challenge").asText());
  }
}
