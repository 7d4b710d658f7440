package dev.firn.writer.internal.commit;

import java.util.function.Predicate;
import org.apache.iceberg.TableMetadata;

/**
 * A commit that is built in memory, on the table as it was last loaded.
 *
 * @param showsCommit whether a later version of the table has it
 * @param afterCommit removes what the table no longer needs once it has landed
 */
record MetadataSwap(
    TableMetadata next, Predicate<TableMetadata> showsCommit, Runnable afterCommit) {
  MetadataSwap andAfterCommit(Runnable more) {
    return new MetadataSwap(
        next,
        showsCommit,
        () -> {
          afterCommit.run();
          more.run();
        });
  }
}
