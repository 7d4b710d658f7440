package dev.firn.cli.internal.service;

import java.time.Instant;
import java.util.Optional;

/**
 * Something that a person should look at.
 *
 * @param kind a state of the service or of a table, or else "held" or "problem"
 * @param table its name in the lake; empty if the notice is about the whole pipeline
 * @param message the cause, and the next command if there is one
 */
record Notice(
    String kind, Optional<String> table, String title, String message, Optional<Instant> since) {
  static Notice of(ServiceState state, String title, String message, Optional<Instant> since) {
    return new Notice(state.label(), Optional.empty(), title, message, since);
  }

  static Notice problem(String title, String message) {
    return new Notice("problem", Optional.empty(), title, message, Optional.empty());
  }
}
