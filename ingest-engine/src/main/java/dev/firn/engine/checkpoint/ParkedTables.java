package dev.firn.engine.checkpoint;

import dev.firn.catalog.failure.Failures;
import dev.firn.engine.plan.LakeTableResolver;
import java.util.List;
import java.util.Optional;
import org.apache.iceberg.catalog.TableIdentifier;

/** Keeps a table that is parked because it cannot be loaded from failing a look at all tables. */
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
    return lakeTables;
  }
}
