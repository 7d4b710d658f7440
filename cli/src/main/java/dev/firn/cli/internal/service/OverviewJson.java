package dev.firn.cli.internal.service;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.engine.admin.PipelineStatus;
import dev.firn.engine.admin.PipelineStatus.Health;
import dev.firn.engine.admin.PipelineStatus.TableStatus;
import dev.firn.engine.context.PipelineHealth;
import dev.firn.engine.context.RowCounts;
import dev.firn.engine.context.TableConditions.TableCondition;
import dev.firn.engine.plan.TableState;
import dev.firn.engine.publish.PublishingState;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/** The body of {@code /status}: the fields of {@link StatusJson}, and what the service adds. */
final class OverviewJson {
  private OverviewJson() {}

  /** The refusal says why the changed pipeline file is not in force. */
  static ObjectNode of(PipelineOverview overview, Optional<String> refusal) {
    List<Notice> notices = overview.notices(refusal);
    Optional<PipelineStatus> log = overview.log().current(overview.now());
    PipelineHealth health = overview.activity().health();
    ObjectNode json =
        StatusJson.of(
            new PipelineStatus(
                overview.settings().name(),
                health(overview),
                overview.checkpoint(),
                log.map(PipelineStatus::lagBytes).orElse(OptionalLong.empty()),
                log.map(PipelineStatus::retainedBytes).orElse(OptionalLong.empty()),
                notices.stream().filter(OverviewJson::isProblem).map(Notice::message).toList(),
                List.of()));
    if (!overview.state().isHealthy() && health(overview).compareTo(Health.NOT_STARTED) <= 0) {
      json.put("health", overview.state().label());
    }
    json.put("state", overview.state().label())
        .put("now", overview.now().toString())
        .put("read_at", text(overview.lake().time()))
        .put("log_read_at", text(overview.log().time()))
        .put("checkpoint_read_at", text(overview.checkpointReadAt()))
        .put("progress_at", health.progressedAt().toString())
        .put("lag_seconds", overview.lagSeconds().orElse(null))
        .put("next_sync_at", text(health.nextSync()));
    ArrayNode attention = json.putArray("attention");
    for (Notice notice : notices) {
      boolean failure = notice.kind().equals(ServiceState.FAILING.label());
      attention
          .addObject()
          .put("kind", notice.kind())
          .put("table", notice.table().orElse(null))
          .put("title", notice.title())
          .put("message", notice.message())
          .put("since", text(notice.since()))
          .put("retry_at", failure ? text(overview.retryAt()) : null);
    }
    if (overview.settings().publish().isPresent()) {
      PublishingState publishing = overview.activity().publishing();
      json.putObject("publishing")
          .put("records_sent", publishing.recordsSent())
          .put("backlog_commits", publishing.backlogCommits())
          .put("lag_seconds", overview.publishingLagSeconds());
    }
    ArrayNode tables = json.withArrayProperty("tables");
    overview.tables().forEach(table -> tables.add(table(overview, table)));
    return json;
  }

  private static Health health(PipelineOverview overview) {
    if (overview.state() == ServiceState.GAP) {
      return Health.GAP;
    }
    if (overview.count(TableState.Status.PARKED) > 0) {
      return Health.TABLES_PARKED;
    }
    if (overview.isSourceUnreachable()) {
      return Health.SOURCE_UNREACHABLE;
    }
    boolean started =
        overview.checkpoint().isPresent() || overview.count(TableState.Status.LIVE) > 0;
    return started ? Health.OK : Health.NOT_STARTED;
  }

  /** A pause, a standby and a short wait are not something that is wrong. */
  private static boolean isProblem(Notice notice) {
    return notice.table().isEmpty()
        && !List.of("paused", "standby", "waiting").contains(notice.kind());
  }

  private static ObjectNode table(PipelineOverview overview, TableOverview table) {
    TableCondition condition = table.condition();
    Optional<TableStatus> stored = table.stored();
    ObjectNode json =
        StatusJson.of(
            new TableStatus(
                table.name(),
                condition.source(),
                table.status(),
                condition.reason(),
                stored.flatMap(TableStatus::position),
                0,
                table.committedAt(),
                stored.map(TableStatus::schemaChanges).orElse(List.of()),
                condition.heldColumns()));
    json.put("rows", stored.map(TableStatus::rows).orElse(null))
        .put("lag_seconds", overview.lagSeconds(table).orElse(null));
    RowCounts taken = table.counts();
    json.putObject("since_start")
        .put("copied", taken.copied())
        .put("inserted", taken.inserted())
        .put("updated", taken.updated())
        .put("deleted", taken.deleted())
        .put("rescued_values", taken.rescued());
    table
        .copy()
        .ifPresent(
            copy ->
                json.putObject("copy")
                    .put("rows", copy.rows())
                    .put("estimated_rows", copy.totalRows()));
    table
        .waiting()
        .ifPresent(
            wait ->
                json.putObject("waiting")
                    .put("reason", wait.reason())
                    .put("since", wait.since().toString()));
    return json;
  }

  private static @Nullable String text(Optional<Instant> time) {
    return time.map(Instant::toString).orElse(null);
  }
}
