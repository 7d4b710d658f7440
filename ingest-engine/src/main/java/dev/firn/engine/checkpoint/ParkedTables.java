package dev.firn.engine.checkpoint;

import dev.firn.catalog.failure.Failures;
import dev.firn.engine.plan.LakeTableResolver;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.apache.iceberg.catalog.TableIdentifier;

/**
 * Keeps a table that cannot be loaded from failing a look at all tables, if it is parked for that
 * or no longer followed.
 */
public final class ParkedTables {
  private ParkedTables() {}

  /**
   * Sets those aside that the checkpoint has as parked and that still fail. Returns the resolver.
   */
  public static LakeTableResolver setAside(
      LakeTableResolver lakeTables, Optional<Checkpoint> last) {
    for (String name : last.map(Checkpoint::tableNames).orElse(List.of())) {
      if (last.orElseThrow().absenceOf(name).filter(Absence::failed).isPresent()) {
        TableIdentifier id = TableIdentifier.parse(name);
        try {
          lakeTables.findById(id);
        } catch (RuntimeException e) {
          // A table that is forbidden or damaged is left out of the list anyway.
          if (Failures.isServerError(e)) {
            lakeTables.setAside(id);
          }
        }
      }
    }
    return leaveOutFormer(lakeTables, () -> last);
  }

  /**
   * Has a resolver leave out the failing tables that the checkpoint lacks, and returns it.
   *
   * @param last is asked only when a table fails, and on any thread
   */
  public static LakeTableResolver leaveOutFormer(
      LakeTableResolver lakeTables, Supplier<Optional<Checkpoint>> last) {
    lakeTables.leaveOutFailing(
        id -> last.get().filter(known -> !known.tableNames().contains(id.toString())).isPresent());
    return lakeTables;
  }
}
