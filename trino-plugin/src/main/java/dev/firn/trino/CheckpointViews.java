package dev.firn.trino;

import static io.trino.spi.StandardErrorCode.TABLE_NOT_FOUND;
import static java.util.stream.Collectors.joining;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.trino.lake.CheckpointEntry;
import dev.firn.trino.lake.LakeReader;
import dev.firn.trino.lake.TrinoTypes;
import io.trino.spi.TrinoException;
import io.trino.spi.connector.ConnectorSession;
import io.trino.spi.connector.ConnectorViewDefinition;
import io.trino.spi.connector.ConnectorViewDefinition.ViewColumn;
import io.trino.spi.connector.SchemaTableName;
import io.trino.spi.session.PropertyMetadata;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.logging.Logger;
import java.util.stream.StreamSupport;
import org.apache.iceberg.DataOperations;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.exceptions.NoSuchTableException;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.iceberg.util.SnapshotUtil;

/**
 * Defines a table of a checkpoint as a view of its snapshot in Trino's Iceberg catalog. So that
 * connector does the scan, with its pushdown and statistics. The view runs as the invoker, so that
 * catalog's grants, row filters and masks apply.
 */
final class CheckpointViews {
  static final PropertyMetadata<Boolean> ALLOW_STALE_TABLES =
      PropertyMetadata.booleanProperty(
          "allow_stale_tables",
          "Read a table that is not live at its last snapshot, which is older than the checkpoint",
          false,
          false);

  private static final Logger LOG = Logger.getLogger(CheckpointViews.class.getName());

  private final PluginSettings settings;
  private final LakeReader lake;
  private final TrinoTypes types;

  CheckpointViews(PluginSettings settings, LakeReader lake, TrinoTypes types) {
    this.settings = settings;
    this.lake = lake;
    this.types = types;
  }

  ConnectorViewDefinition view(ConnectorSession session, CheckpointEntry entry) {
    if (!entry.hasState()) {
      throw new TrinoException(
          TABLE_NOT_FOUND,
          "%s is %s, and has not been copied whole yet. firn status tells more."
              .formatted(entry.name(), entry.status()));
    }
    Table table = load(entry);
    Schema schema = table.schema();
    Optional<Snapshot> snapshot = snapshotOf(entry, table);
    String suffix;
    if (entry.snapshotId().isEmpty()) {
      // It may have got its first rows since the checkpoint.
      suffix = "WHERE false";
    } else if (snapshot.isEmpty()) {
      suffix = refusal(snapshotIsGone(entry));
    } else {
      long snapshotId = snapshot.get().snapshotId();
      schema = SnapshotUtil.schemaFor(table, snapshotId);
      suffix =
          entry.isLive() || session.getProperty(ALLOW_STALE_TABLES.getName(), Boolean.class)
              ? "FOR VERSION AS OF " + snapshotId
              : refusal(isStale(entry));
    }
    List<ViewColumn> columns = schema.columns().stream().map(this::column).toList();
    String sql =
        "SELECT %s FROM %s.%s.%s %s"
            .formatted(
                columns.stream().map(column -> quoted(column.getName())).collect(joining(", ")),
                quoted(settings.icebergCatalog()),
                quoted(entry.name().getSchemaName()),
                quoted(entry.name().getTableName()),
                suffix);
    return new ConnectorViewDefinition(
        sql,
        /* catalog= */ Optional.empty(),
        /* schema= */ Optional.empty(),
        columns,
        Optional.ofNullable(table.properties().get("comment")),
        /* owner= */ Optional.empty(),
        /* runAsInvoker= */ true,
        /* path= */ List.of());
  }

  /** Leaves out a table that cannot be loaded, so that it does not fail a listing of the others. */
  Map<SchemaTableName, ConnectorViewDefinition> readableViews(
      ConnectorSession session, List<CheckpointEntry> entries) {
    Map<SchemaTableName, ConnectorViewDefinition> views = new ConcurrentHashMap<>();
    Overlap.forEach(
        entries,
        entry -> {
          try {
            views.put(entry.name(), view(session, entry));
          } catch (TrinoException e) {
            LOG.warning("A listing leaves out " + entry.name() + ": " + e.getMessage());
          }
        });
    return views;
  }

  /**
   * The checkpoint's snapshot or, if that has expired, a compaction of it, which has the same rows.
   * Another engine's maintenance leaves only the latter of an idle table, before Firn knows of it.
   */
  private static Optional<Snapshot> snapshotOf(CheckpointEntry entry, Table table) {
    if (entry.snapshotId().isEmpty()) {
      return Optional.empty();
    }
    Long id = entry.snapshotId().getAsLong();
    return Optional.ofNullable(table.snapshot(id))
        .or(
            () ->
                StreamSupport.stream(SnapshotUtil.currentAncestors(table).spliterator(), false)
                    .filter(next -> id.equals(next.parentId()))
                    .filter(next -> DataOperations.REPLACE.equals(next.operation()))
                    .findAny());
  }

  private Table load(CheckpointEntry entry) {
    try {
      return lake.load(entry.id());
    } catch (NoSuchTableException e) {
      throw new TrinoException(
          TABLE_NOT_FOUND,
          "%s is in the checkpoint, but has gone from the lake's catalog. firn status tells more."
              .formatted(entry.name()),
          e);
    }
  }

  private ViewColumn column(NestedField field) {
    return new ViewColumn(
        field.name().toLowerCase(Locale.ENGLISH),
        types.of(field.type()).getTypeId(),
        Optional.ofNullable(field.doc()));
  }

  private String isStale(CheckpointEntry entry) {
    return "%s is %s, so its rows are not those of the checkpoint, and a join with it may not add up. firn status tells why. To read it as it is, run SET SESSION %s.%s = true."
        .formatted(entry.name(), entry.status(), settings.catalog(), ALLOW_STALE_TABLES.getName());
  }

  private String snapshotIsGone(CheckpointEntry entry) {
    return "The snapshot %s, which the checkpoint has for %s, has expired. Try again, in a new transaction. If another engine has expired it, this lasts until Firn has seen that table again. The catalog %s has the table as it is now."
        .formatted(entry.snapshotId().getAsLong(), entry.name(), settings.icebergCatalog());
  }

  /**
   * A clause that fails a query of the view while that is analyzed. An exception from here would
   * also fail {@code DESCRIBE}, and drop the table from tools' listings of columns.
   */
  private static String refusal(String message) {
    return "FOR VERSION AS OF CAST(fail('" + message.replace("'", "''") + "') AS bigint)";
  }

  private static String quoted(String name) {
    return '"' + name.replace("\"", "\"\"") + '"';
  }
}
