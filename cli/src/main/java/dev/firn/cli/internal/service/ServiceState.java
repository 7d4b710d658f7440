package dev.firn.cli.internal.service;

import java.util.Locale;

/** What the service as a whole is doing. */
enum ServiceState {
  RUNNING(true),
  /** For the next scheduled sync. */
  WAITING(true),
  PAUSED(true),
  STANDBY(true),
  FAILING(false),
  /** Nothing has failed, and yet nothing moves. */
  STALLED(false),
  GAP(false),
  NEEDS_DECISION(false);

  private final boolean healthy;

  ServiceState(boolean healthy) {
    this.healthy = healthy;
  }

  boolean isHealthy() {
    return healthy;
  }

  String label() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }

  /**
   * The answer of the health check, which needs no token and so does not give the cause. A service
   * that was told to stand still is not ill, but neither is it "ok".
   */
  HttpReply healthReply() {
    String word = this == RUNNING || this == WAITING ? "ok" : label();
    return HttpReply.of(healthy ? 200 : 503, "text/plain", word + "\n");
  }
}
