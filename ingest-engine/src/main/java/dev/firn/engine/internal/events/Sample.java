package dev.firn.engine.internal.events;

import static java.util.Objects.requireNonNull;

import dev.firn.engine.internal.events.format.BadEvent;
import dev.firn.engine.internal.events.format.ChangeEvent;
import dev.firn.engine.internal.events.log.RecordLog;
import dev.firn.engine.internal.events.shape.Learner;
import dev.firn.engine.internal.events.shape.Shape;
import dev.firn.engine.internal.settings.PipelineRules;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.Finding;
import dev.firn.engine.internal.source.TableName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** What {@code firn check} finds in the first events that the lake does not have yet. */
final class Sample {
  private static final int RECORDS = 1000;
  private static final Duration PATIENCE = Duration.ofSeconds(10);
  private static final String SUBJECT = "events";

  private Sample() {}

  static List<Finding> findings(
      EventSettings settings, PipelineRules pipeline, RecordLog log, String from) {
    List<Finding> findings = new ArrayList<>();
    settings.lookup().ifPresent(lookup -> findings.add(lookup.check()));
    if (!log.canBeSampled()) {
      findings.add(Finding.ok(SUBJECT, "Standard input is left for the sync to read."));
      return findings;
    }
    List<Item> items = read(settings, log, from);
    Map<TableName, Learner> learners = new LinkedHashMap<>();
    Set<TableName> skipped = new LinkedHashSet<>();
    Optional<Finding> fault = Optional.empty();
    for (Item item : items) {
      ChangeEvent event = item.event();
      BadEvent bad = item.bad();
      if (event != null && event.kind() == ChangeEvent.Kind.TRUNCATE) {
        continue;
      }
      TableRule rule = event == null ? null : pipeline.ruleFor(event.table()).orElse(null);
      try {
        if (event != null && rule == null) {
          skipped.add(event.table());
        } else if (event != null && event.kind() != ChangeEvent.Kind.TOMBSTONE) {
          learners
              .computeIfAbsent(
                  event.table(),
                  table -> new Learner(table, Shape.EMPTY, requireNonNull(rule), false))
              .learn(event);
        }
      } catch (BadEvent e) {
        bad = e;
      }
      if (bad != null
          && fault.isEmpty()
          && bad.table().map(table -> pipeline.ruleFor(table).isPresent()).orElse(true)) {
        fault =
            Optional.of(
                new Finding(
                    settings.deadLetters() ? Finding.Level.WARNING : Finding.Level.FAILURE,
                    SUBJECT,
                    item.record().place() + ": " + bad.reason() + "."));
      }
    }
    long records = items.stream().filter(item -> item.record().message() != null).count();
    findings.add(
        fault.orElse(
            Finding.ok(
                SUBJECT,
                records == 0
                    ? settings + " has no unread events."
                    : "The next %d records are %s, for %s."
                        .formatted(records, settings.format(), learners.keySet()))));
    if (!skipped.isEmpty()) {
      findings.add(Finding.warning(SUBJECT, "No rule under tables matches " + skipped + "."));
    }
    return findings;
  }

  private static List<Item> read(EventSettings settings, RecordLog log, String from) {
    List<Item> items = new ArrayList<>();
    long deadline = System.nanoTime() + PATIENCE.toNanos();
    try (Feed feed = new Decoding(log.read(from, log.end(from)), settings.newFormat())) {
      boolean more = true;
      while (more && items.size() < RECORDS && System.nanoTime() - deadline < 0) {
        more = feed.poll(Duration.ofMillis(100), items);
      }
    }
    return items;
  }
}
