package dev.firn.trino.lake;

import static io.trino.spi.StandardErrorCode.CONFIGURATION_INVALID;
import static java.util.Objects.requireNonNull;

import dev.firn.catalog.remote.PluginCatalogProperties;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.feed.TableRows;
import io.trino.spi.TrinoException;
import io.trino.spi.connector.SchemaTableName;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.NoSuchTableException;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;

/**
 * Reads a pipeline's last checkpoint from its checkpoint table. Every call asks the catalog, so the
 * answer is never stale, but the rows of one checkpoint are read once. Thread-safe.
 */
public final class CheckpointReader {
  /** Firn keeps few checkpoints, so the files of one can go while a slow reader is at them. */
  private static final int MAX_ATTEMPTS = 3;

  private static final PinnedCheckpoint NONE = new PinnedCheckpoint("", Instant.EPOCH, List.of());

  private record Cached(long snapshotId, PinnedCheckpoint checkpoint) {}

  private final LakeReader lake;
  private final String pipeline;
  private volatile @Nullable Cached cached;

  public CheckpointReader(LakeReader lake, String pipeline) {
    this.lake = lake;
    this.pipeline = pipeline;
  }

  PinnedCheckpoint latest() {
    for (int attempt = 1; ; attempt++) {
      Table table = load();
      try {
        return lake.call(() -> read(table));
      } catch (TrinoException e) {
        if (attempt == MAX_ATTEMPTS) {
          throw e;
        }
      }
    }
  }

  private Table load() {
    TableIdentifier id = TableIdentifier.of("firn_meta", "checkpoint_" + pipeline);
    try {
      return lake.load(id);
    } catch (NoSuchTableException e) {
      throw new TrinoException(
          CONFIGURATION_INVALID,
          "The lake has no table %s, so the pipeline %s has not run there. Run firn sync, or correct %s."
              .formatted(id, pipeline, PluginCatalogProperties.PIPELINE),
          e);
    }
  }

  private PinnedCheckpoint read(Table table) {
    Snapshot snapshot = table.currentSnapshot();
    // Reading the position also refuses the state of a later release.
    if (snapshot == null || CommittedPosition.read(table.properties(), pipeline).isEmpty()) {
      return NONE;
    }
    Cached last = cached;
    if (last == null || last.snapshotId() != snapshot.snapshotId()) {
      last = new Cached(snapshot.snapshotId(), parse(TableRows.current(table)));
      cached = last;
    }
    return last.checkpoint();
  }

  private static PinnedCheckpoint parse(TableRows source) {
    List<String> columns = source.schema().columns().stream().map(NestedField::name).toList();
    List<Row> rows = new ArrayList<>();
    source.forEachRow(values -> rows.add(new Row(columns, values)));
    if (rows.isEmpty()) {
      return NONE;
    }
    List<CheckpointEntry> entries = new ArrayList<>();
    for (Row row : rows) {
      // A lake's names have one dot. That of a source table that the lake lacks may have any.
      String name = row.text("table_name");
      int dot = name.indexOf('.');
      if (dot > 0 && dot < name.length() - 1) {
        String schema = name.substring(0, dot);
        String table = name.substring(dot + 1);
        entries.add(
            new CheckpointEntry(
                new SchemaTableName(schema, table),
                TableIdentifier.of(schema, table),
                row.text("status"),
                row.get("snapshot_id") instanceof Long id
                    ? OptionalLong.of(id)
                    : OptionalLong.empty(),
                row.time("complete_through")));
      }
    }
    Row first = rows.get(0);
    return new PinnedCheckpoint(
        first.text("position"), first.time("checkpointed_at").orElseThrow(), entries);
  }

  private record Row(List<String> columns, List<@Nullable Object> values) {
    /** Null also if the table lacks the column, as one of an earlier release may. */
    @Nullable Object get(String column) {
      int index = columns.indexOf(column);
      return index < 0 ? null : values.get(index);
    }

    String text(String column) {
      return requireNonNull(get(column), column).toString();
    }

    Optional<Instant> time(String column) {
      return get(column) instanceof OffsetDateTime time
          ? Optional.of(time.toInstant())
          : Optional.empty();
    }
  }
}
