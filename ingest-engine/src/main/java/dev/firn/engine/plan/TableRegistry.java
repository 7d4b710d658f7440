package dev.firn.engine.plan;

import dev.firn.catalog.Lake;
import dev.firn.catalog.table.SnapshotTags;
import dev.firn.engine.config.LakeSettings;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.NoSuchTableException;
import org.jspecify.annotations.Nullable;

/**
 * The names of all tables that a pipeline has had, in the properties of its checkpoint table. Only
 * loading a table tells whose it is, and a shared catalog may have thousands.
 *
 * <p>Once the registry is complete, a name is committed before its table is created, so that a
 * crash cannot leave a table unknown. Until then readers search the catalog, and the names wait for
 * the next checkpoint. Each name is a property of its own and is never removed, because a REST
 * catalog would let one writer's value replace another's.
 */
public final class TableRegistry {

  private static final String COMPLETE = "firn.tables-registered";
  private static final String PREFIX = "firn.table.";
  private static final String PRESENT = "1";

  /** A search of the catalog has been made since this name went missing. */
  private static final String GONE = "0";

  private final @Nullable Table checkpoints;
  private final boolean isNew;
  private final Map<String, String> pending = new HashMap<>();

  /**
   * @param isNew whether the checkpoint table has only just been created
   */
  public TableRegistry(@Nullable Table checkpoints, boolean isNew) {
    this.checkpoints = checkpoints;
    this.isNew = isNew;
  }

  static TableRegistry load(Lake lake, String pipeline) {
    try {
      return new TableRegistry(lake.catalog().loadTable(checkpointTableId(pipeline)), false);
    } catch (NoSuchTableException e) {
      return new TableRegistry(null, false);
    }
  }

  public static TableIdentifier checkpointTableId(String pipeline) {
    return TableIdentifier.of(LakeSettings.META_NAMESPACE, "checkpoint_" + pipeline);
  }

  /** The properties that the next checkpoint has to commit. */
  public Map<String, String> pendingProperties() {
    Map<String, String> news = new HashMap<>(pending);
    news.entrySet().removeIf(entry -> entry.getValue().equals(stored().get(entry.getKey())));
    return news;
  }

  public boolean isNew() {
    return isNew;
  }

  /** Empty if the catalog has to be searched. Some of the tables may not exist. */
  Optional<List<TableIdentifier>> names() {
    Map<String, String> known = new HashMap<>(stored());
    known.putAll(pending);
    return known.containsKey(COMPLETE)
        ? Optional.of(
            known.keySet().stream()
                .filter(key -> key.startsWith(PREFIX))
                .map(key -> TableIdentifier.parse(key.substring(PREFIX.length())))
                .toList())
        : Optional.empty();
  }

  boolean isKnownToBeGone(TableIdentifier id) {
    return GONE.equals(stored().get(PREFIX + id));
  }

  /** Call this before a table is created. */
  void add(TableIdentifier id) {
    store(Map.of(PREFIX + id, PRESENT));
  }

  /** Makes the registry complete. The caller vouches that the pipeline has no other tables. */
  void complete(Collection<TableIdentifier> present, Collection<TableIdentifier> gone) {
    Map<String, String> properties = new HashMap<>(Map.of(COMPLETE, "true"));
    gone.forEach(id -> properties.put(PREFIX + id, GONE));
    present.forEach(id -> properties.put(PREFIX + id, PRESENT));
    store(properties);
  }

  private void store(Map<String, String> properties) {
    pending.putAll(properties);
    if (checkpoints == null || !stored().containsKey(COMPLETE)) {
      return;
    }
    Map<String, String> news = pendingProperties();
    pending.clear();
    if (!news.isEmpty()) {
      SnapshotTags.commitWithRetries(
          checkpoints, latest -> TableMetadata.buildFrom(latest).setProperties(news).build());
    }
  }

  private Map<String, String> stored() {
    return checkpoints == null ? Map.of() : checkpoints.properties();
  }
}
