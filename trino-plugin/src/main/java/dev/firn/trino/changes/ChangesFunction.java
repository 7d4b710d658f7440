package dev.firn.trino.changes;

import static io.trino.spi.StandardErrorCode.COLUMN_NOT_FOUND;
import static io.trino.spi.StandardErrorCode.TABLE_NOT_FOUND;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.ThinnedHistory;
import dev.firn.feed.ChangeFeed;
import dev.firn.feed.ChangeSplit;
import dev.firn.feed.Changes;
import dev.firn.trino.lake.CheckpointEntry;
import dev.firn.trino.lake.LakeReader;
import dev.firn.trino.lake.Transactions;
import dev.firn.trino.lake.TrinoTypes;
import io.trino.spi.TrinoException;
import io.trino.spi.connector.ColumnSchema;
import io.trino.spi.connector.ConnectorAccessControl;
import io.trino.spi.connector.ConnectorSession;
import io.trino.spi.connector.ConnectorTransactionHandle;
import io.trino.spi.function.table.AbstractConnectorTableFunction;
import io.trino.spi.function.table.Argument;
import io.trino.spi.function.table.Descriptor;
import io.trino.spi.function.table.ReturnTypeSpecification;
import io.trino.spi.function.table.TableFunctionAnalysis;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;

/**
 * {@code system.changes}: the events of {@code firn changes} for a table of the pipeline. Analysis
 * checks the caller's rights, and fixes the commits and the columns. The rest is a scan of a {@link
 * ChangesTable}.
 */
public final class ChangesFunction extends AbstractConnectorTableFunction {
  private final ChangesAccess access;
  private final LakeReader lake;
  private final Transactions transactions;
  private final TrinoTypes types;
  private final String allowStaleTables;

  /**
   * @param properties those of the catalog that start with {@code firn.changes.}, without that
   * @param allowStaleTables the name of the session property that allows tables that are not live
   */
  public ChangesFunction(
      Map<String, String> properties,
      LakeReader lake,
      Transactions transactions,
      TrinoTypes types,
      String allowStaleTables) {
    super(
        "system",
        "changes",
        ChangesArguments.SPECIFICATION,
        ReturnTypeSpecification.GenericTable.GENERIC_TABLE,
        "What changed in a table after one snapshot, up to and including another");
    this.access = new ChangesAccess(properties);
    this.lake = lake;
    this.transactions = transactions;
    this.types = types;
    this.allowStaleTables = allowStaleTables;
  }

  @Override
  public TableFunctionAnalysis analyze(
      ConnectorSession session,
      ConnectorTransactionHandle transaction,
      Map<String, Argument> given,
      ConnectorAccessControl accessControl) {
    ChangesArguments call = ChangesArguments.read(given);
    access.checkTable(accessControl, call.table());
    CheckpointEntry entry = find(transaction, call);
    Long end = end(session, entry, call);
    ChangesTable changes = ChangesErrors.call(lake, () -> plan(call, entry, end, accessControl));
    return TableFunctionAnalysis.builder()
        .returnedType(
            Descriptor.descriptor(
                changes.columns().stream().map(column -> column.metadata().getName()).toList(),
                changes.columns().stream().map(ChangesColumn::type).toList()))
        .handle(new ChangesCall(changes))
        .build();
  }

  /** The name that was checked picks the table, so no spelling leads to another. */
  private CheckpointEntry find(ConnectorTransactionHandle transaction, ChangesArguments call) {
    CheckpointEntry entry =
        transactions
            .checkpoint(transaction)
            .entry(call.table())
            .orElseThrow(
                () ->
                    new TrinoException(
                        TABLE_NOT_FOUND,
                        "The pipeline has no table %s. system.tables lists its tables."
                            .formatted(call.table())));
    if (!entry.hasState()) {
      throw new TrinoException(
          TABLE_NOT_FOUND,
          "%s is %s, and has not been copied whole yet. firn status tells more."
              .formatted(entry.name(), entry.status()));
    }
    return entry;
  }

  /** Null for a table that had no snapshot at the checkpoint, and so no changes. */
  private @Nullable Long end(
      ConnectorSession session, CheckpointEntry entry, ChangesArguments call) {
    if (call.to() != null) {
      return call.to();
    }
    // Or a model on a parked table would go on succeeding, with no rows.
    if (!entry.isLive() && !session.getProperty(allowStaleTables, Boolean.class)) {
      throw ChangesErrors.invalid(
          "%s is %s, so its changes do not reach the checkpoint. firn status tells why. To read those that it has, give to_snapshot, or set this catalog's session property %s."
              .formatted(entry.name(), entry.status(), allowStaleTables));
    }
    if (entry.snapshotId().isEmpty() && call.from() != null) {
      throw ChangesErrors.invalid(
          "%s has no snapshot at the checkpoint, so %s cannot be an earlier one. Leave from_snapshot out."
              .formatted(entry.name(), call.from()));
    }
    return entry.snapshotId().isPresent() ? entry.snapshotId().getAsLong() : null;
  }

  private ChangesTable plan(
      ChangesArguments call,
      CheckpointEntry entry,
      @Nullable Long end,
      ConnectorAccessControl accessControl) {
    Table table = lake.load(entry.id());
    requireEndOnMainBranch(table, call);
    ChangeFeed feed = call.net() ? ChangeFeed.of(table).net() : ChangeFeed.of(table);
    Schema all = end == null ? feed.schema() : range(feed, call.from(), end).schema();
    List<String> selected = call.columns().stream().map(name -> column(all, name, call)).toList();
    feed = feed.select(selected);
    Changes changes = end == null ? null : range(feed, call.from(), end);
    List<NestedField> fields = (changes == null ? feed.schema() : changes.schema()).columns();
    access.checkColumns(accessControl, call.table(), underBothNames(fields, table.schema()));
    Optional<ChangeSplit> whole =
        changes == null ? Optional.empty() : changes.splits(1, Long.MAX_VALUE).stream().findFirst();
    return new ChangesTable(
        entry.name(),
        entry.id().namespace().toString(),
        entry.id().name(),
        selected,
        fields.stream()
            .map(field -> new ChangesColumn(field.name(), types.of(field.type())))
            .toList(),
        whole);
  }

  /**
   * A job may take its end from {@code $snapshots}, which also lists the parts of a copy that is
   * under way. The changes up to such a one would delete the rows that it still lacks.
   */
  private static void requireEndOnMainBranch(Table table, ChangesArguments call) {
    Snapshot end = call.to() == null ? null : table.snapshot(call.to());
    List<Snapshot> main = ThinnedHistory.of(table).ancestors(table.currentSnapshot());
    if (end == null || main.contains(end)) {
      return;
    }
    // Of one that is older than the known history, such as a tag's, nothing can be said.
    if (main.isEmpty() || end.sequenceNumber() > main.get(main.size() - 1).sequenceNumber()) {
      throw ChangesErrors.invalid(
          "The snapshot %s is not on the main branch of %s, so it may not be a state of the source. Take to_snapshot from system.tables, or leave it out."
              .formatted(end.snapshotId(), call.table()));
    }
  }

  private static Changes range(ChangeFeed feed, @Nullable Long from, long end) {
    try {
      return from == null ? feed.upTo(end) : feed.between(from, end);
    } catch (FirnException.BadSettings backwards) {
      throw ChangesErrors.invalid(
          backwards.getMessage() + " Without to_snapshot, they end at the query's checkpoint.");
    }
  }

  /** The error lists no columns, as the caller may not be allowed to know them all. */
  private static String column(Schema schema, String name, ChangesArguments call) {
    NestedField field = schema.asStruct().caseInsensitiveField(name);
    if (field == null) {
      throw new TrinoException(
          COLUMN_NOT_FOUND,
          "%s has no column %s at the last snapshot of the range.".formatted(call.table(), name));
    }
    return field.name();
  }

  /** A rule for a column's present name must also hold for a range from before it was renamed. */
  private List<ColumnSchema> underBothNames(List<NestedField> fields, Schema present) {
    return fields.stream()
        .flatMap(
            field ->
                Stream.concat(
                    Stream.of(field), Stream.ofNullable(present.findField(field.fieldId()))))
        .map(field -> new ChangesColumn(field.name(), types.of(field.type())))
        .map(column -> column.metadata().getColumnSchema())
        .distinct()
        .toList();
  }
}
