package dev.firn.cli.internal.service;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.engine.internal.plan.TableState;
import dev.firn.engine.internal.publish.PublishingState;
import dev.firn.engine.internal.run.Activity;
import dev.firn.engine.internal.run.Checkpoint;
import dev.firn.engine.internal.run.RowCounts;
import dev.firn.engine.internal.run.Status;
import dev.firn.engine.internal.settings.PipelineSettings;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** What the lake says and what the engine is doing, at one moment. */
record Overview(StatusReader.Reading reading, Activity activity, PipelineSettings settings) {
  List<Status.TableStatus> tables() {
    return reading.status().map(Status::tables).orElse(List.of());
  }

  /** How long ago the live tables were last known to have every change. */
  Optional<Double> lagSeconds() {
    return activity
        .currentAsOf()
        .or(() -> reading.status().flatMap(Status::checkpoint).map(Checkpoint::time))
        .map(Overview::secondsSince);
  }

  /** A table that does not follow the log is as old as its last commit, at least. */
  Optional<Double> lagSeconds(Status.TableStatus table) {
    return switch (state(table)) {
      case LIVE -> lagSeconds();
      case COPIED, PARKED -> table.committedAt().map(Overview::secondsSince);
      default -> Optional.empty();
    };
  }

  /** The age of the oldest commit that waits to be published. */
  double publishingLagSeconds() {
    return activity.publishing().oldestUnpublished().map(Overview::secondsSince).orElse(0.0);
  }

  TableState.Status state(Status.TableStatus table) {
    return activity.copyProgress(table.name()).isPresent()
        ? TableState.Status.COPYING
        : table.status();
  }

  /** Takes what else is wrong, beyond what the status and the engine know. */
  ObjectNode toJson(Optional<String> problem) {
    ObjectNode json =
        reading
            .status()
            .map(StatusJson::of)
            .orElseGet(
                () -> JsonNodeFactory.instance.objectNode().put("pipeline", settings.name()));
    json.put("state", state())
        .put("read_at", reading.time().toString())
        .put("lag_seconds", lagSeconds().orElse(null));
    json.put("next_sync_at", activity.nextSync().map(Instant::toString).orElse(null));
    Stream.of(activity.failure(), reading.problem(), problem)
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
    Map<String, RowCounts> counts = activity.counts();
    for (int i = 0; i < tables().size(); i++) {
      Status.TableStatus table = tables().get(i);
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
    return activity.nextSync().isPresent() ? "waiting" : "running";
  }

  private static double secondsSince(Instant time) {
    return Math.max(0, Duration.between(time, Instant.now()).toMillis()) / 1000.0;
  }
}
