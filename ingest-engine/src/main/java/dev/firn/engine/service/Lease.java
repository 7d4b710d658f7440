package dev.firn.engine.service;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.source.Source;
import dev.firn.source.support.JsonTrees;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.stream.Collectors;

/**
 * Says which process is the pipeline's service.
 *
 * <p>A lease holds no time, as two machines' clocks need not agree. Whoever wants to know whether
 * the holder is still there challenges it, and measures on its own clock how long the renewal
 * takes. So a service that nobody asks only reads.
 *
 * @param pollInterval how often the holder looks for a challenge
 * @param writing whether the holder has the source's lock. It does not while it is paused, waits
 *     for its schedule or waits after a failure
 * @param renewals counts the holder's writes
 * @param source the {@linkplain #identify identity} of the source that the holder last locked
 */
record Lease(
    Holder holder,
    Duration pollInterval,
    boolean writing,
    long renewals,
    boolean challenged,
    String source) {
  /** Allows for a slow catalog and a busy machine. */
  private static final long GRACE_MILLIS = 10_000;

  /** The lease of a holder whose source is not known. */
  Lease(Holder holder, Duration pollInterval, boolean writing, long renewals, boolean challenged) {
    this(holder, pollInterval, writing, renewals, challenged, "");
  }

  /** A digest of each name that a source says it has. Empty if it cannot say. */
  static String identify(Source source) {
    return source.identity().stream()
        .flatMap(String::lines)
        .map(SettingsDigest::of)
        .collect(Collectors.joining(" "));
  }

  /** Whether the holder's source has one of the names that {@link #identify} has returned. */
  boolean hasSource(String identity) {
    return !Collections.disjoint(List.of(source.split(" ", -1)), List.of(identity.split(" ", -1)));
  }

  /**
   * A service.
   *
   * @param id 16 hex digits, new at each start
   */
  record Holder(String id, long pid, String host) {
    @Override
    public String toString() {
      return "firn pid " + pid + " on " + host;
    }
  }

  /**
   * How long the holder, or a command that waits for it, may be silent before it counts as gone.
   */
  Duration timeout() {
    return pollInterval
        .multipliedBy(2)
        .plusMillis(Long.getLong("firn.lease.grace-ms", GRACE_MILLIS));
  }

  Lease withChallenge() {
    return new Lease(holder, pollInterval, writing, renewals, true, source);
  }

  /** Whether the holder has written nothing between another reading of the lease and this one. */
  boolean isSameRenewalAs(Lease other) {
    return holder.equals(other.holder) && renewals == other.renewals;
  }

  ObjectNode toJson() {
    return JsonTrees.object()
        .put("id", holder.id)
        .put("pid", holder.pid)
        .put("host", holder.host)
        .put("poll-ms", pollInterval.toMillis())
        .put("writing", writing)
        .put("renewals", renewals)
        .put("challenged", challenged)
        .put("source", source);
  }

  static Lease fromJson(JsonNode json) {
    return new Lease(
        new Holder(json.path("id").asText(), json.path("pid").asLong(), json.path("host").asText()),
        Duration.ofMillis(json.path("poll-ms").asLong()),
        json.path("writing").asBoolean(),
        json.path("renewals").asLong(),
        json.path("challenged").asBoolean(),
        json.path("source").asText());
  }
}
