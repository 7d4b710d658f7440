package dev.firn.engine.service;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.Lake;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.context.PipelineControl;
import dev.firn.engine.context.PipelineHealth;
import dev.firn.engine.context.Stall;
import dev.firn.source.support.JsonTrees;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * What a service says of itself beside its lease, for {@code firn status}. That changes nothing,
 * and so cannot ask. The service writes when it gets into or out of trouble, and otherwise every
 * few minutes. Only the status reads the time, so a wrong clock takes no lease away.
 *
 * @param trouble why nothing moves; empty if the service moves, or rests as it was told to
 */
public record ServiceReport(Instant time, String trouble) {
  private static final Duration INTERVAL = Duration.ofMinutes(2);
  private static final Duration MAX_SILENCE = Duration.ofMinutes(5);

  /** Why the pipeline's service does not move, if it has one and that is so. */
  public static Optional<String> findStall(
      PipelineSettings settings, Supplier<Lake> lakes, Optional<Instant> lastCheckpoint) {
    ServiceState state;
    try (ServiceTable table = new ServiceTable(settings, lakes)) {
      state = table.read();
    }
    ServiceReport report = state.report().orElse(null);
    if (report == null || state.lease().isEmpty()) {
      return Optional.empty();
    }
    Lease.Holder holder = state.lease().get().holder();
    Instant overdue = Instant.now().minus(MAX_SILENCE);
    if (report.time.isAfter(overdue)) {
      return Optional.of(report.trouble)
          .filter(trouble -> !trouble.isEmpty())
          .map(trouble -> "The service, %s, is not moving. %s".formatted(holder, trouble));
    }
    // A service that was killed leaves its lease, and syncs may have taken its place.
    return lastCheckpoint.filter(report.time.plus(MAX_SILENCE)::isBefore).isPresent()
        ? Optional.empty()
        : Optional.of(
            "The service, %s, has given no sign of life since %s. It is frozen, gone or cut off from the lake. Nothing is lost; start another with: firn run"
                .formatted(holder, report.time.truncatedTo(ChronoUnit.SECONDS)));
  }

  /** The report to store now: the last one, if that still serves. */
  static ServiceReport next(Optional<ServiceReport> last, PipelineControl control) {
    Instant now = Instant.now();
    PipelineHealth health = control.activity().health();
    String trouble =
        health
            .decision()
            .map(PipelineHealth.Decision::message)
            .or(() -> health.failure().map(PipelineHealth.Failure::message))
            .or(
                () ->
                    Stall.find(
                            health,
                            control.activity().waits().all(),
                            control.settings().commit().interval(),
                            now)
                        .map(Stall::reason))
            .filter(unused -> !control.settings().service().paused())
            .orElse("");
    return last.filter(old -> old.trouble.isEmpty() == trouble.isEmpty())
        .filter(old -> Duration.between(old.time, now).abs().compareTo(INTERVAL) < 0)
        .orElse(new ServiceReport(now, trouble));
  }

  ObjectNode toJson() {
    return JsonTrees.object().put("time", time.toString()).put("trouble", trouble);
  }

  static ServiceReport fromJson(JsonNode json) {
    return new ServiceReport(
        Instant.parse(json.path("time").asText()), json.path("trouble").asText());
  }
}
