package dev.firn.cli.internal.service;

import dev.firn.engine.admin.PipelineStatus;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.context.RowCounts;
import dev.firn.engine.plan.TableState;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.FunctionTimer;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.binder.jvm.JvmMemoryMetrics;
import io.micrometer.core.instrument.binder.system.UptimeMetrics;
import io.micrometer.prometheusmetrics.PrometheusConfig;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Renders a {@link PipelineOverview} in Prometheus's format. Each scrape has a registry of its own,
 * so no series outlives its table.
 */
final class PrometheusMetrics {
  private final PrometheusMeterRegistry registry =
      new PrometheusMeterRegistry(PrometheusConfig.DEFAULT);
  private final PipelineOverview overview;

  private PrometheusMetrics(PipelineOverview overview) {
    this.overview = overview;
  }

  static HttpReply of(PipelineOverview overview) {
    PrometheusMetrics metrics = new PrometheusMetrics(overview);
    try {
      metrics.registry.config().commonTags("pipeline", overview.settings().name());
      metrics.addPipeline();
      overview.tables().forEach(metrics::addTable);
      new JvmMemoryMetrics().bindTo(metrics.registry);
      new UptimeMetrics().bindTo(metrics.registry);
      return HttpReply.of(
          200, "text/plain; version=0.0.4; charset=utf-8", metrics.registry.scrape());
    } finally {
      metrics.registry.close();
    }
  }

  private void addPipeline() {
    PipelineActivity activity = overview.activity();
    gauge(
        "firn.lag.seconds",
        "Since the live tables were last known to have every change",
        overview.lagSeconds().orElse(null));
    overview.cachedStatus().status().ifPresent(this::addStatus);
    gauge("firn.paused", "1 while paused", overview.settings().service().paused() ? 1 : 0);
    gauge(
        "firn.failing",
        "1 while the source or the lake fails",
        activity.failure().isPresent() ? 1 : 0);
    gauge(
        "firn.last.commit.seconds",
        "How long the last commit of changes took",
        activity.commits().last().toMillis() / 1000.0);
    if (overview.settings().publish().isPresent()) {
      counter(
          "firn.published.records",
          "Records that Kafka has confirmed",
          Tags.empty(),
          activity.publishing().recordsSent());
      gauge(
          "firn.publish.lag.seconds",
          "The age of the oldest commit that waits to be published",
          overview.publishingLagSeconds());
    }
    FunctionTimer.builder(
            "firn.commit",
            activity,
            all -> all.commits().count(),
            all -> all.commits().time().toMillis(),
            TimeUnit.MILLISECONDS)
        .description("Commits of changes, with their checkpoints")
        .register(registry);
  }

  private void addStatus(PipelineStatus status) {
    status
        .lagBytes()
        .ifPresent(
            bytes ->
                gauge("firn.lag.bytes", "Of the source's log after the last checkpoint", bytes));
    status
        .retainedBytes()
        .ifPresent(
            bytes ->
                gauge("firn.retained.log.bytes", "That the source keeps for this pipeline", bytes));
    gauge(
        "firn.parked.tables",
        "Tables that wait for a decision",
        status.tables().stream()
            .filter(table -> table.status() == TableState.Status.PARKED)
            .count());
  }

  private void addTable(PipelineStatus.TableStatus table) {
    Tags name = Tags.of("table", table.name());
    RowCounts counts = overview.activity().rowCounts().getOrDefault(table.name(), RowCounts.NONE);
    gauge(
        "firn.table.state",
        "1 for each table, with its name in the source and its state",
        name.and("source", table.source().toString(), "state", overview.state(table).label()),
        1);
    gauge("firn.table.rows", "Rows that the table has", name, table.rows());
    gauge(
        "firn.table.lag.seconds",
        "Since the table was last known to have every change",
        name,
        overview.lagSeconds(table).orElse(null));
    counter("firn.rows", "Committed rows", name.and("operation", "copy"), counts.copied());
    counter("firn.rows", "Committed rows", name.and("operation", "insert"), counts.inserted());
    counter("firn.rows", "Committed rows", name.and("operation", "update"), counts.updated());
    counter("firn.rows", "Committed rows", name.and("operation", "delete"), counts.deleted());
    counter(
        "firn.rescued.values",
        "Committed values that their columns could not hold",
        name,
        counts.rescued());
  }

  private void gauge(String name, String description, @Nullable Number value) {
    gauge(name, description, Tags.empty(), value);
  }

  /** Leaves the gauge out if its value is not known. */
  private void gauge(String name, String description, Tags tags, @Nullable Number value) {
    if (value != null) {
      Gauge.builder(name, () -> value).description(description).tags(tags).register(registry);
    }
  }

  private void counter(String name, String description, Tags tags, long value) {
    FunctionCounter.builder(name, this, unused -> value)
        .description(description)
        .tags(tags)
        .register(registry);
  }
}
