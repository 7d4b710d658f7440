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
  RIVAL,
  /** The instance is frozen while a service on another machine takes the pipeline over. */
  TAKEOVER,
  /** One table becomes unreadable, or readable again. That is no excuse for any failure. */
  TABLE_FAILS,
  /** The source's connection stops answering and is given up. The request may still arrive. */
  FROZEN,
  /** The source is down for the rest of the command, and then a standby takes its place. */
  FAILOVER,
  /** The instance is frozen during a failover, and another goes on with the new primary. */
  FAILOVER_AND_RIVAL;

  /** Whether something happens around the instance, after which the operation goes on. */
  boolean freezes() {
    return this == MAINTENANCE || startsRival() || this == TABLE_FAILS || this == FAILOVER;
  }

  boolean startsRival() {
    return this == RIVAL || this == TAKEOVER || this == FAILOVER_AND_RIVAL;
  }

  boolean crashes() {
    return this == CRASH_BEFORE || this == CRASH_AFTER;
  }

  boolean takesEffect() {
    return this == FAILS_AFTER || this == CRASH_AFTER || this == REFUSED_AFTER;
  }
}
