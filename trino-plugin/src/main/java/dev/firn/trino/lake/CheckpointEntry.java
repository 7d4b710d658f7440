package dev.firn.trino.lake;

import io.trino.spi.connector.SchemaTableName;
import java.time.Instant;
import java.util.Optional;
import java.util.OptionalLong;
import org.apache.iceberg.catalog.TableIdentifier;

/**
 * A table at a checkpoint.
 *
 * @param name in Trino, which has only lower case
 * @param id in the lake
 */
public record CheckpointEntry(
    SchemaTableName name,
    TableIdentifier id,
    String status,
    OptionalLong snapshotId,
    Optional<Instant> completeThrough) {

  /** Only a live table shows the source as of the checkpoint's position. */
  public boolean isLive() {
    return status.equals("live");
  }

  /** False until its first copy is whole. The lake may have no table for it then. */
  public boolean hasState() {
    return isLive() || snapshotId.isPresent();
  }
}
