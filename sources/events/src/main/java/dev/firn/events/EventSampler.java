package dev.firn.events;

import static java.util.Objects.requireNonNull;

import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.internal.stream.DecodedRecord;
import dev.firn.events.internal.stream.DecodingReader;
import dev.firn.events.internal.stream.EventReader;
import dev.firn.events.log.RecordLog;
import dev.firn.events.schema.InferredSchema;
import dev.firn.events.schema.SchemaInferrer;
import dev.firn.source.CheckFinding;
import dev.firn.source.PipelineRules;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** What {@code firn check} finds in the first events that the lake does not have yet. */
final class EventSampler {
  private static final int MAX_RECORDS = 1000;
  private static final Duration TIMEOUT = Duration.ofSeconds(10);
  private static final String SUBJECT = "events";

  private EventSampler() {}

  static List<CheckFinding> findings(
      EventSettings settings, PipelineRules pipeline, RecordLog log, String from) {
    List<CheckFinding> findings = new ArrayList<>();
    settings.lookup().ifPresent(lookup -> findings.add(lookup.check()));
    if (!log.canBeSampled()) {
      findings.add(CheckFinding.ok(SUBJECT, "Standard input is left for the sync to read."));
      return findings;
    }
    List<DecodedRecord> items = read(settings, log, from);
    Map<TableName, SchemaInferrer> inferrers = new LinkedHashMap<>();
    Set<TableName> skipped = new LinkedHashSet<>();
    String fault = null;
    for (DecodedRecord item : items) {
      ChangeEvent event = item.event();
      BadEventException bad = item.bad();
      if (event != null && event.kind() == ChangeEvent.Kind.TRUNCATE) {
        continue;
      }
      TableRule rule = event == null ? null : pipeline.ruleFor(event.table()).orElse(null);
      try {
        if (event != null && rule == null) {
          skipped.add(event.table());
        } else if (event != null && event.kind() != ChangeEvent.Kind.TOMBSTONE) {
          inferrers
              .computeIfAbsent(
                  event.table(),
                  table ->
                      new SchemaInferrer(table, InferredSchema.EMPTY, requireNonNull(rule), false))
              .learn(event);
        }
      } catch (BadEventException e) {
        bad = e;
      }
      if (bad != null
          && fault == null
          && bad.table().map(table -> pipeline.ruleFor(table).isPresent()).orElse(true)) {
        fault = item.record().location() + ": " + bad.reason() + ".";
      }
    }
    long records = items.stream().filter(item -> item.record().message() != null).count();
    if (fault != null) {
      findings.add(
          settings.deadLetters()
              ? CheckFinding.warning(SUBJECT, fault)
              : CheckFinding.failure(SUBJECT, fault));
    } else if (records == 0) {
      findings.add(CheckFinding.ok(SUBJECT, settings + " has no unread events."));
    } else {
      findings.add(
          CheckFinding.ok(
              SUBJECT,
              "The next %d records are %s, for %s."
                  .formatted(records, settings.format(), inferrers.keySet())));
    }
    if (!skipped.isEmpty()) {
      findings.add(CheckFinding.warning(SUBJECT, "No rule under tables matches " + skipped + "."));
    }
    return findings;
  }

  private static List<DecodedRecord> read(EventSettings settings, RecordLog log, String from) {
    List<DecodedRecord> items = new ArrayList<>();
    long deadline = System.nanoTime() + TIMEOUT.toNanos();
    try (EventReader reader =
        new DecodingReader(log.read(from, log.end(from)), settings.newFormat())) {
      boolean more = true;
      while (more && items.size() < MAX_RECORDS && System.nanoTime() - deadline < 0) {
        more = reader.poll(Duration.ofMillis(100), items);
      }
    }
    return items;
  }
}
