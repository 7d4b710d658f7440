package dev.firn.engine.simulation;

/** What can happen at an operation. */
enum Fault {
  FAILS_BEFORE,
  /** It takes effect, and its reply is lost. */
  FAILS_AFTER,
  /** From here on every operation of the instance fails, clean-up included. */
  CRASH_BEFORE,
  CRASH_AFTER,
  /** A commit lands, the client tries again, and is refused by its own first attempt. */
  REFUSED_AFTER,
  /** A commit times out, and reaches the catalog at some later operation. */
  LANDS_LATE,
  /** The instance is frozen while another engine compacts tables and expires snapshots. */
  MAINTENANCE,
  /** The instance is frozen while another one of the same pipeline runs. */
  RIVAL;

  boolean freezes() {
    return this == MAINTENANCE || this == RIVAL;
  }

  boolean crashes() {
    return this == CRASH_BEFORE || this == CRASH_AFTER;
  }

  boolean takesEffect() {
    return this == FAILS_AFTER || this == CRASH_AFTER || this == REFUSED_AFTER;
  }
}
