package dev.firn.engine.runtime;

import java.util.Set;

/**
 * What a command asks of a session.
 *
 * @param recopy the tables, by their names in the lake, to copy again whatever their state
 */
record SessionGoal(Extent extent, RecopyRequest recopy) {
  static final SessionGoal SYNC = new SessionGoal(Extent.CATCH_UP, RecopyRequest.NONE);
  static final SessionGoal COPY_ONLY = new SessionGoal(Extent.COPIES_ONLY, RecopyRequest.NONE);
  static final SessionGoal CONTINUOUS = new SessionGoal(Extent.UNTIL_STOPPED, RecopyRequest.NONE);

  /** How far to go. */
  enum Extent {
    COPIES_ONLY,
    /** To where the log ended at the start. */
    CATCH_UP,
    UNTIL_STOPPED
  }

  /** The tables that a person has asked to have copied again. */
  record RecopyRequest(boolean all, Set<String> tables) {
    static final RecopyRequest NONE = new RecopyRequest(false, Set.of());

    boolean includes(String table) {
      return all || tables.contains(table);
    }
  }

  static SessionGoal recopy(boolean all, Set<String> tables) {
    return new SessionGoal(Extent.CATCH_UP, new RecopyRequest(all, tables));
  }

  boolean isContinuous() {
    return extent == Extent.UNTIL_STOPPED;
  }
}
