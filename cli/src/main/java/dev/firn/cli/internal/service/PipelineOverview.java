package dev.firn.cli.internal.service;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.engine.admin.PipelineStatus;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.context.RowCounts;
import dev.firn.engine.plan.TableState;
import dev.firn.engine.publish.PublishingState;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** The status stored in the lake and the engine's current activity, for one HTTP response. */
record PipelineOverview(
    StatusCache.Entry cachedStatus, PipelineActivity activity, PipelineSettings settings) {
  List<PipelineStatus.TableStatus> tables() {
    return cachedStatus.status().map(PipelineStatus::tables).orElse(List.of());
  }

  /** How long ago the live tables were last known to have every change. */
  Optional<Double> lagSeconds() {
    return activity
        .currentAsOf()
        .or(() -> cachedStatus.status().flatMap(PipelineStatus::checkpoint).map(Checkpoint::time))
        .map(PipelineOverview::secondsSince);
  }

  /** A table that does not follow the log is as old as its last commit, at least. */
  Optional<Double> lagSeconds(PipelineStatus.TableStatus table) {
    return switch (state(table)) {
      case LIVE -> lagSeconds();
      case COPIED, PARKED -> table.committedAt().map(PipelineOverview::secondsSince);
      default -> Optional.empty();
    };
  }

  /** The age of the oldest commit that waits to be published. */
  double publishingLagSeconds() {
    return activity
        .publishing()
        .oldestUnpublished()
        .map(PipelineOverview::secondsSince)
        .orElse(0.0);
  }

  TableState.Status state(PipelineStatus.TableStatus table) {
    return activity.copyProgress(table.name()).isPresent()
        ? TableState.Status.COPYING
        : table.status();
  }

  /**
   * The body of {@code /status}. The problem, if there is one, is added to those of the status and
   * the engine.
   */
  ObjectNode toJson(Optional<String> problem) {
    ObjectNode json =
        cachedStatus
            .status()
            .map(StatusJson::of)
            .orElseGet(
                () -> JsonNodeFactory.instance.objectNode().put("pipeline", settings.name()));
    json.put("state", state())
        .put("read_at", cachedStatus.time().toString())
        .put("lag_seconds", lagSeconds().orElse(null));
    json.put("next_sync_at", activity.health().nextSync().map(Instant::toString).orElse(null));
    Stream.of(activity.failure(), cachedStatus.problem(), problem)
        .flatMap(Optional::stream)
        .forEach(json.withArrayProperty("problems")::add);
    if (settings.publish().isPresent()) {
      PublishingState publishing = activity.publishing();
      publishing.failures().forEach(json.withArrayProperty("problems")::add);
      json.putObject("publishing")
          .put("records_sent", publishing.recordsSent())
          .put("backlog_commits", publishing.backlogCommits())
          .put("lag_seconds", publishingLagSeconds());
    }
    ArrayNode rows = json.withArrayProperty("tables");
    Map<String, RowCounts> counts = activity.rowCounts();
    for (int i = 0; i < tables().size(); i++) {
      PipelineStatus.TableStatus table = tables().get(i);
      RowCounts taken = counts.getOrDefault(table.name(), RowCounts.NONE);
      ObjectNode row =
          ((ObjectNode) rows.get(i))
              .put("status", state(table).label())
              .put("lag_seconds", lagSeconds(table).orElse(null));
      row.putObject("since_start")
          .put("copied", taken.copied())
          .put("inserted", taken.inserted())
          .put("updated", taken.updated())
          .put("deleted", taken.deleted())
          .put("rescued_values", taken.rescued());
      activity
          .copyProgress(table.name())
          .ifPresent(
              copy ->
                  row.putObject("copy")
                      .put("rows", copy.rows())
                      .put("estimated_rows", copy.totalRows()));
    }
    return json;
  }

  private String state() {
    if (settings.service().paused()) {
      return "paused";
    }
    if (activity.failure().isPresent()) {
      return "failing";
    }
    return activity.health().nextSync().isPresent() ? "waiting" : "running";
  }

  private static double secondsSince(Instant time) {
    return Math.max(0, Duration.between(time, Instant.now()).toMillis()) / 1000.0;
  }
}
