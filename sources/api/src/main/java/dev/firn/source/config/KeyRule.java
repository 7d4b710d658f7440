package dev.firn.source.config;

import java.time.Duration;
import java.util.List;
import java.util.Optional;

/**
 * How events tell which row they mean, and which of two is the later.
 *
 * @param columns the names of the key's columns; empty to take the key that the events name
 * @param window for how long the version of a deleted row is remembered
 */
public record KeyRule(List<String> columns, Optional<String> versionColumn, Duration window) {
  public static final KeyRule BY_SOURCE =
      new KeyRule(List.of(), Optional.empty(), Duration.ofDays(7));
}
