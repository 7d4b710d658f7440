package dev.firn.events.format;

import java.util.Set;

/**
 * What the pipeline file says of Debezium's events that they cannot say themselves.
 *
 * @param databases those whose events are taken, as one database; none stands for all, each apart
 * @param partialSnapshots whether a snapshot may have only some of a table's rows
 */
public record DebeziumOptions(Set<String> databases, boolean partialSnapshots) {
  public static final DebeziumOptions DEFAULT = new DebeziumOptions(Set.of(), false);
}
