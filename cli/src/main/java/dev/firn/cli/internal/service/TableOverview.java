package dev.firn.cli.internal.service;

import dev.firn.cli.internal.service.BackgroundReading.Reading;
import dev.firn.engine.admin.PipelineStatus;
import dev.firn.engine.admin.PipelineStatus.TableStatus;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.context.PipelineWaits;
import dev.firn.engine.context.RowCounts;
import dev.firn.engine.context.TableConditions.TableCondition;
import dev.firn.engine.hiding.HeldColumn;
import dev.firn.engine.plan.TableState;
import dev.firn.source.table.TableName;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * One table: what the engine knows of it, and what the last reading of the lake adds.
 *
 * @param stored empty if no reading has seen the table yet
 */
record TableOverview(
    TableCondition condition,
    Optional<TableStatus> stored,
    RowCounts counts,
    Optional<PipelineActivity.CopyProgress> copy,
    Optional<PipelineWaits.Wait> waiting) {

  /** All tables, in the order of their names. */
  static List<TableOverview> all(PipelineActivity activity, Reading<PipelineStatus.Stored> lake) {
    List<TableStatus> read = lake.value().map(PipelineStatus.Stored::tables).orElse(List.of());
    Map<String, TableStatus> stored = new HashMap<>();
    read.forEach(table -> stored.put(table.name(), table));
    Map<TableName, PipelineWaits.Wait> waits = new HashMap<>();
    for (PipelineWaits.Wait wait : activity.waits().all()) {
      wait.table().ifPresent(table -> waits.putIfAbsent(table, wait));
    }
    Map<String, RowCounts> counts = activity.rowCounts();
    List<TableCondition> conditions =
        activity.tables().isNewerThan(lake.readAt())
            ? activity.tables().all()
            : conditionsOf(read, activity);
    return conditions.stream()
        .map(
            table ->
                new TableOverview(
                    table,
                    Optional.ofNullable(stored.get(table.name())),
                    counts.getOrDefault(table.name(), RowCounts.NONE),
                    activity.copyProgress(table.name()),
                    Optional.ofNullable(waits.get(table.source()))))
        .toList();
  }

  String name() {
    return condition.name();
  }

  /**
   * A table that is parked, or that the log cannot follow, stays so during an attempt to copy it.
   */
  TableState.Status status() {
    return copy.isPresent() && condition.status() == TableState.Status.LIVE
        ? TableState.Status.COPYING
        : condition.status();
  }

  /** Its wait, if that is for something outside Firn. */
  Optional<PipelineWaits.Wait> heldBack() {
    return waiting.filter(wait -> !wait.forOwnWork());
  }

  Optional<Instant> committedAt() {
    return Stream.of(condition.committedAt(), stored.flatMap(TableStatus::committedAt))
        .flatMap(Optional::stream)
        .max(Comparator.naturalOrder());
  }

  /** Up to when it is known to have every change, given that time of the live tables. */
  Optional<Instant> currentAsOf(Optional<Instant> live) {
    return switch (status()) {
      case LIVE ->
          live.map(
              time -> waiting.map(PipelineWaits.Wait::since).filter(time::isAfter).orElse(time));
      case COPIED, PARKED -> committedAt();
      default -> Optional.empty();
    };
  }

  List<Notice> notices() {
    List<Notice> notices = new ArrayList<>();
    if (status() == TableState.Status.PARKED) {
      notices.add(notice("parked", " is parked.", condition.reason(), Optional.empty()));
    } else if (heldBack().isPresent()) {
      PipelineWaits.Wait wait = heldBack().get();
      notices.add(notice("waiting", " is waiting.", wait.reason(), Optional.of(wait.since())));
    }
    if (status() == TableState.Status.COPIED) {
      String message = "It is copied whole again and again, because " + condition.reason();
      notices.add(notice("copied", " is not live.", message, Optional.empty()));
    }
    for (HeldColumn held : condition.heldColumns()) {
      String title = " lacks the column " + held.name() + ".";
      notices.add(notice("held", title, held.explain(condition.source()), Optional.empty()));
    }
    return notices;
  }

  private Notice notice(String kind, String predicate, String message, Optional<Instant> since) {
    return new Notice(kind, Optional.of(name()), name() + predicate, message, since);
  }

  /** A copy that changed nothing has no snapshot, and may be in no checkpoint yet. */
  private static List<TableCondition> conditionsOf(
      List<TableStatus> read, PipelineActivity activity) {
    Map<String, Instant> commits = new HashMap<>();
    for (TableCondition table : activity.tables().all()) {
      table.committedAt().ifPresent(time -> commits.put(table.name(), time));
    }
    return read.stream()
        .map(table -> conditionOf(table, Optional.ofNullable(commits.get(table.name()))))
        .toList();
  }

  private static TableCondition conditionOf(TableStatus table, Optional<Instant> committedAt) {
    return new TableCondition(
        table.name(),
        table.source(),
        table.status(),
        table.reason(),
        table.heldColumns(),
        committedAt);
  }
}
