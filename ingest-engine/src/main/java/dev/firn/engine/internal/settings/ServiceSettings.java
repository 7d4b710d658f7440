package dev.firn.engine.internal.settings;

import java.util.Optional;

/** What only {@code run} heeds. */
public record ServiceSettings(
    boolean paused, Optional<Schedule> schedule, Optional<HttpSettings> http) {
  static ServiceSettings read(Node root) {
    return new ServiceSettings(
        root.find("paused").map(Node::flag).orElse(false),
        root.find("schedule").map(Schedule::read),
        root.find("http").map(HttpSettings::read));
  }
}
