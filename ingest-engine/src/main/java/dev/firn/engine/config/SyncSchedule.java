package dev.firn.engine.config;

import com.cronutils.model.CronType;
import com.cronutils.model.definition.CronDefinitionBuilder;
import com.cronutils.model.time.ExecutionTime;
import com.cronutils.parser.CronParser;
import dev.firn.source.config.ConfigNode;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.temporal.ChronoUnit;
import java.util.NoSuchElementException;
import java.util.Optional;

/** When a service syncs: at the times of a cron expression, in UTC, or at an interval. */
public record SyncSchedule(String text) {
  static SyncSchedule read(ConfigNode node) {
    SyncSchedule schedule = new SyncSchedule(node.text().strip());
    try {
      schedule.next(Instant.now(), Optional.empty());
      return schedule;
    } catch (IllegalArgumentException | NoSuchElementException e) {
      throw node.error(
          "must be an interval such as 5m, or five cron fields that come true, such as \"*/5 * * * *\", not \"%s\""
              .formatted(schedule.text));
    }
  }

  /**
   * When the next sync is due. Times that passed during the last one are not made up for.
   *
   * @param lastStart of the last sync, if there was one
   */
  public Instant next(Instant now, Optional<Instant> lastStart) {
    Optional<Duration> interval = ConfigNode.parseDuration(text);
    if (interval.isPresent()) {
      return lastStart.map(start -> start.plus(interval.get())).filter(now::isBefore).orElse(now);
    }
    CronParser parser = new CronParser(CronDefinitionBuilder.instanceDefinitionFor(CronType.UNIX));
    return ExecutionTime.forCron(parser.parse(text))
        .nextExecution(now.truncatedTo(ChronoUnit.SECONDS).atZone(ZoneOffset.UTC))
        .orElseThrow()
        .toInstant();
  }
}
