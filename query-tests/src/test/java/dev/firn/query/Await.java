package dev.firn.query;

import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/** Waits for what must happen sooner or later. The limit only turns a hang into a failure. */
final class Await {
  static final Duration TIMEOUT = Duration.ofMinutes(5);
  private static final Duration PAUSE = Duration.ofMillis(50);

  private Await() {}

  static void until(String what, BooleanSupplier condition) {
    long started = System.nanoTime();
    while (!condition.getAsBoolean()) {
      if (System.nanoTime() - started > TIMEOUT.toNanos()) {
        throw new AssertionError("Gave up waiting until " + what);
      }
      LockSupport.parkNanos(PAUSE.toNanos());
    }
  }
}
