package dev.firn.engine.config;

import dev.firn.source.config.ConfigNode;
import java.util.Optional;

/** The settings that only {@code firn run} uses. */
public record ServiceSettings(
    boolean paused, Optional<SyncSchedule> schedule, Optional<HttpSettings> http) {
  static ServiceSettings read(ConfigNode root) {
    return new ServiceSettings(
        root.find("paused").map(ConfigNode::flag).orElse(false),
        root.find("schedule").map(SyncSchedule::read),
        root.find("http").map(HttpSettings::read));
  }
}
