package dev.firn.trino.changes;

import dev.firn.feed.ChangeSplit;
import io.trino.spi.connector.ConnectorSplit;

/** A part of the changes, which any worker can read. */
public record ChangesSplit(ChangeSplit part) implements ConnectorSplit {
  private static final long BYTES_PER_ELEMENT = 32;
  private static final long FIXED_BYTES = 256;

  @Override
  public long getRetainedSizeInBytes() {
    return FIXED_BYTES
        + BYTES_PER_ELEMENT * (part.commits().size() + part.laterSchemaChanges().size());
  }
}
