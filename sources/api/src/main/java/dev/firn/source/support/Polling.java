package dev.firn.source.support;

import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/** Waits for what a server does not announce. */
public final class Polling {
  private Polling() {}

  /** Returns whether the condition came true in time. */
  public static boolean until(BooleanSupplier condition, Duration timeout, Duration pause) {
    long deadline = System.nanoTime() + timeout.toNanos();
    while (!condition.getAsBoolean()) {
      if (System.nanoTime() - deadline > 0) {
        return false;
      }
      LockSupport.parkNanos(pause.toNanos());
    }
    return true;
  }
}
