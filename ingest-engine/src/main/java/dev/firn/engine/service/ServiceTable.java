package dev.firn.engine.service;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.Lake;
import dev.firn.catalog.failure.Failures;
import dev.firn.catalog.table.SnapshotTags;
import dev.firn.engine.config.LakeSettings;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.plan.LakeTableCreator;
import dev.firn.source.support.JsonTrees;
import dev.firn.writer.maintenance.OrphanFiles;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.SnapshotParser;
import org.apache.iceberg.SnapshotRef;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableMetadataParser;
import org.apache.iceberg.TableProperties;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.AlreadyExistsException;
import org.apache.iceberg.exceptions.NoSuchTableException;
import org.apache.iceberg.types.Types;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps the {@link ServiceState} in a property of an Iceberg table without rows, and changes it by
 * compare-and-set. Thread-safe.
 *
 * <p>A REST catalog cannot be asked to compare properties, only branches. So each change also
 * replaces the table's one snapshot. All snapshots share one empty manifest list, which leaves the
 * metadata file as the only one that a change writes.
 */
final class ServiceTable implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(ServiceTable.class);
  private static final String STATE_PROPERTY = "firn.service";
  private static final Schema SCHEMA =
      new Schema(Types.NestedField.optional(1, "unused", Types.StringType.get()));
  private static final Map<String, String> PROPERTIES =
      Map.of(
          TableProperties.FORMAT_VERSION,
          "2",
          TableProperties.METADATA_PREVIOUS_VERSIONS_MAX,
          "10");

  private static final Duration TOLERATED_CLOCK_SKEW = Duration.ofSeconds(10);

  /** A change that loses a race leaves its metadata file. Those are removed this often. */
  static final int CHANGES_PER_CLEANUP = 200;

  private final PipelineSettings settings;
  private final Supplier<Lake> lakes;
  private final TableIdentifier id;
  private @Nullable Lake lake;
  private @Nullable Table table;
  private boolean lakeExists;

  ServiceTable(PipelineSettings settings, Supplier<Lake> lakes) {
    this.settings = settings;
    this.lakes = lakes;
    this.id = TableIdentifier.of(LakeSettings.META_NAMESPACE, "service_" + settings.name());
  }

  ServiceState read() {
    return update(UnaryOperator.identity());
  }

  /**
   * Changes the latest state, and returns the outcome. The function is called again after a lost
   * race. If it changes nothing, this costs one read, and creates neither the table nor the lake.
   */
  synchronized ServiceState update(UnaryOperator<ServiceState> change) {
    try {
      if (table == null) {
        Optional<Table> found = load();
        ServiceState loaded = found.map(it -> stateOf(it.properties())).orElse(ServiceState.VACANT);
        table = found.orElse(null);
        if (change.apply(loaded).equals(loaded)) {
          return loaded;
        }
        table = found.orElseGet(this::create);
      }
      return commit(table, change);
    } catch (RuntimeException e) {
      // The next call connects anew, and finds out whether the table is still there.
      close();
      throw Failures.translateLakeFailure("The lake in " + settings.lake(), e);
    }
  }

  @Override
  public synchronized void close() {
    Lake open = lake;
    lake = null;
    table = null;
    if (open != null) {
      open.close();
    }
  }

  private ServiceState commit(Table target, UnaryOperator<ServiceState> change) {
    AtomicReference<ServiceState> outcome = new AtomicReference<>(ServiceState.VACANT);
    long[] sequence = {-1};
    SnapshotTags.commitWithRetries(
        target,
        base -> {
          ServiceState before = stateOf(base.properties());
          ServiceState after = change.apply(before);
          outcome.set(after);
          sequence[0] = after.equals(before) ? -1 : base.nextSequenceNumber();
          return after.equals(before)
              ? base
              : TableMetadata.buildFrom(withoutFutureTimes(base))
                  .setBranchSnapshot(nextSnapshot(target, base), SnapshotRef.MAIN_BRANCH)
                  .removeSnapshots(base.snapshots())
                  .setProperties(Map.of(STATE_PROPERTY, after.toJson()))
                  .build();
        });
    if (sequence[0] % CHANGES_PER_CLEANUP == 0) {
      removeOrphans(target);
    }
    return requireNonNull(outcome.get());
  }

  /**
   * Iceberg refuses a change that seems over a minute older than the last. The machine with the
   * slower clock could then never answer the other.
   */
  private static TableMetadata withoutFutureTimes(TableMetadata base) {
    long now = System.currentTimeMillis();
    if (base.lastUpdatedMillis() - now < TOLERATED_CLOCK_SKEW.toMillis()) {
      return base;
    }
    ObjectNode json = (ObjectNode) JsonTrees.parse(TableMetadataParser.toJson(base));
    json.put("last-updated-ms", now).remove(List.of("metadata-log", "snapshot-log"));
    return TableMetadataParser.fromJson(base.metadataFileLocation(), json.toString());
  }

  private static Snapshot nextSnapshot(Table target, TableMetadata base) {
    Snapshot model =
        base.currentSnapshot() != null ? base.currentSnapshot() : target.newFastAppend().apply();
    ObjectNode json =
        JsonTrees.object()
            .put("snapshot-id", ThreadLocalRandom.current().nextLong(1, Long.MAX_VALUE))
            .put("sequence-number", base.nextSequenceNumber())
            // Not ahead of the clock of a REST server, which has set that time.
            .put("timestamp-ms", Math.min(System.currentTimeMillis(), base.lastUpdatedMillis()))
            .put("manifest-list", model.manifestListLocation())
            .put("schema-id", base.currentSchemaId());
    json.putObject("summary").put("operation", "append");
    return SnapshotParser.fromJson(json.toString());
  }

  private void removeOrphans(Table target) {
    try {
      OrphanFiles.remove(
          ((HasTableOperations) target).operations().refresh(),
          id.toString(),
          target.io(),
          System.currentTimeMillis() - settings.maintenance().retention().orphans().toMillis());
    } catch (RuntimeException e) {
      LOG.warn("Could not remove the unused files of {}: {}.", id, Failures.describe(e));
    }
  }

  private static ServiceState stateOf(Map<String, String> properties) {
    String json = properties.get(STATE_PROPERTY);
    return json == null ? ServiceState.VACANT : ServiceState.fromJson(json);
  }

  private Optional<Table> load() {
    if (!lakeExists && !settings.lake().exists()) {
      return Optional.empty();
    }
    try {
      return Optional.of(lake().catalog().loadTable(id));
    } catch (NoSuchTableException e) {
      return Optional.empty();
    }
  }

  private Table create() {
    try {
      return LakeTableCreator.create(lake(), id, SCHEMA, PROPERTIES);
    } catch (AlreadyExistsException e) {
      return lake().catalog().loadTable(id);
    }
  }

  private Lake lake() {
    if (lake == null) {
      lake = lakes.get();
      lakeExists = true;
    }
    return lake;
  }
}
