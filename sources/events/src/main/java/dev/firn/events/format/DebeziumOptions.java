package dev.firn.events.format;

import java.util.Set;

/**
 * The pipeline file's settings for Debezium's events.
 *
 * @param databases the databases whose events are taken, as if they were one. If empty, all are
 *     taken and each table may have events of only one.
 * @param partialSnapshots whether a snapshot may have only some of a table's rows
 */
public record DebeziumOptions(Set<String> databases, boolean partialSnapshots) {
  public static final DebeziumOptions DEFAULT = new DebeziumOptions(Set.of(), false);
}
