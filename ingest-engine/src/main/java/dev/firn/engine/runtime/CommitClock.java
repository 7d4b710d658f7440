package dev.firn.engine.runtime;

import java.time.Duration;

/**
 * When a session last committed, and when it next expires snapshots. Were this counted from each
 * cycle's start, frequent cycles would never commit, and would each go through every table's
 * snapshots.
 */
final class CommitClock {
  private long lastCommit = System.nanoTime();
  private long nextExpiry = System.nanoTime();

  long nanosSinceCommit() {
    return System.nanoTime() - lastCommit;
  }

  void committed() {
    lastCommit = System.nanoTime();
  }

  boolean isExpiryDue() {
    return System.nanoTime() - nextExpiry >= 0;
  }

  void expireAgainIn(Duration period) {
    nextExpiry = System.nanoTime() + period.toNanos();
  }
}
