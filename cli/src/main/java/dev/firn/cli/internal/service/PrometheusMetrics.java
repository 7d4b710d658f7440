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
    overview.log().current(overview.now()).ifPresent(this::addLog);
    addHealth();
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

  private void addHealth() {
    ServiceState state = overview.state();
    flag("firn.healthy", "1 while the health check passes", state.isHealthy());
    flag("firn.paused", "1 while paused", overview.settings().service().paused());
    flag("firn.standby", "1 while another instance writes", state == ServiceState.STANDBY);
    flag(
        "firn.failing",
        "1 while the source or the lake fails, or Firn cannot go on without a person",
        state == ServiceState.FAILING || state == ServiceState.NEEDS_DECISION);
    flag("firn.stalled", "1 while nothing moves, without an error", state == ServiceState.STALLED);
    flag("firn.gap", "1 while the log has a gap", state == ServiceState.GAP);
    gauge("firn.parked.tables", "Tables that are parked", overview.count(TableState.Status.PARKED));
    gauge(
        "firn.copied.tables",
        "Tables that the log cannot follow",
        overview.count(TableState.Status.COPIED));
    gauge(
        "firn.held.columns",
        "Columns that are left out until the pipeline file names them",
        overview.tables().stream().mapToInt(table -> table.condition().heldColumns().size()).sum());
    gauge(
        "firn.longest.wait.seconds",
        "How long the pipeline or a table has been waiting",
        overview.waits().stream()
            .filter(wait -> !wait.forOwnWork())
            .mapToDouble(wait -> overview.secondsSince(wait.since()))
            .max()
            .orElse(0));
    gauge(
        "firn.progress.age.seconds",
        "Since the last sign of progress",
        overview.secondsSince(overview.activity().health().progressedAt()));
    gauge(
        "firn.reading.age.seconds",
        "Since the tables' rows were read from the lake",
        overview.lake().time().map(overview::secondsSince).orElse(null));
  }

  private void addLog(PipelineStatus status) {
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
  }

  private void addTable(TableOverview table) {
    Tags name = Tags.of("table", table.name());
    RowCounts counts = table.counts();
    gauge(
        "firn.table.state",
        "1 for each table, with its name in the source and its state",
        name.and("source", table.condition().source().toString(), "state", table.status().label()),
        1);
    if (overview.lake().current(overview.now()).isPresent()) {
      table
          .stored()
          .ifPresent(
              stored -> gauge("firn.table.rows", "Rows that the table has", name, stored.rows()));
    }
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

  private void flag(String name, String description, boolean value) {
    gauge(name, description, value ? 1 : 0);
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
