package dev.firn.engine.internal.progress;

import java.time.Duration;

/**
 * When a session last committed, and when it next expires snapshots. Were this counted from each
 * cycle's start, frequent cycles would never commit, and would each go through every table's
 * snapshots.
 */
public final class CommitClock {
  private long lastCommit = System.nanoTime();
  private long nextExpiry = System.nanoTime();

  public long nanosSinceCommit() {
    return System.nanoTime() - lastCommit;
  }

  public void committed() {
    lastCommit = System.nanoTime();
  }

  public boolean isExpiryDue() {
    return System.nanoTime() - nextExpiry >= 0;
  }

  public void expireAgainIn(Duration period) {
    nextExpiry = System.nanoTime() + period.toNanos();
  }
}
