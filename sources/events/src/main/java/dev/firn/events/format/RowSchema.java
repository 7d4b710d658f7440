package dev.firn.events.format;

import java.util.Map;
import java.util.Set;

/**
 * What an event's schema says of its table's columns besides their types.
 *
 * @param defaults those of the columns that are NOT NULL, and whose default is surely the
 *     database's own
 */
public record RowSchema(Set<String> names, Map<String, Object> defaults) {}
