package dev.firn.engine.simulation;

import java.util.EnumSet;
import java.util.Set;

/** What an instance can ask of storage, catalog and source. Each is a place for a fault. */
enum FaultPoint {
  CREATE_FILE(120),
  WRITE_FILE(120),
  READ_FILE(200),
  DELETE_FILE(12),
  LIST_TABLES(30),
  LOAD_TABLE(100),
  CREATE_NAMESPACE(12),
  CREATE_TABLE(20),
  COMMIT(7),
  ASK_SOURCE(70),
  START_LOG(8),
  COPY_RANGE(8),
  READ_LOG(25),
  ACKNOWLEDGE(6);

  /** One call in this many goes wrong, so that frequent operations leave faults for rare ones. */
  private final int odds;

  FaultPoint(int odds) {
    this.odds = odds;
  }

  int odds() {
    return odds;
  }

  Set<Fault> faults() {
    Set<Fault> faults = EnumSet.allOf(Fault.class);
    if (this != COMMIT) {
      faults.removeAll(Set.of(Fault.REFUSED_AFTER, Fault.LANDS_LATE));
    }
    if (!EnumSet.range(ASK_SOURCE, ACKNOWLEDGE).contains(this)) {
      faults.remove(Fault.FROZEN);
    }
    return faults;
  }
}
