package dev.firn.trino.lake;

import io.trino.spi.connector.SchemaTableName;
import java.time.Instant;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** One checkpoint of a pipeline. It never changes, so queries share it. */
public final class PinnedCheckpoint {
  private final String position;
  private final Instant time;
  private final Map<SchemaTableName, CheckpointEntry> byName = new LinkedHashMap<>();

  PinnedCheckpoint(String position, Instant time, List<CheckpointEntry> entries) {
    this.position = position;
    this.time = time;
    for (CheckpointEntry entry : entries) {
      // One that the lake lacks has its source's name, which may differ from another only by case.
      byName.merge(entry.name(), entry, (first, second) -> first.hasState() ? first : second);
    }
  }

  public String position() {
    return position;
  }

  public Instant time() {
    return time;
  }

  public Optional<CheckpointEntry> entry(SchemaTableName name) {
    return Optional.ofNullable(byName.get(name));
  }

  public Collection<CheckpointEntry> entries() {
    return Collections.unmodifiableCollection(byName.values());
  }
}
