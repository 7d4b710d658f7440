package dev.firn.trino;

import static io.trino.spi.type.BigintType.BIGINT;
import static io.trino.spi.type.TimestampWithTimeZoneType.TIMESTAMP_TZ_MICROS;
import static io.trino.spi.type.Timestamps.PICOSECONDS_PER_NANOSECOND;
import static io.trino.spi.type.VarcharType.VARCHAR;
import static java.util.stream.Collectors.toSet;

import dev.firn.trino.lake.CheckpointEntry;
import dev.firn.trino.lake.PinnedCheckpoint;
import dev.firn.trino.lake.Transactions;
import io.trino.spi.connector.ColumnMetadata;
import io.trino.spi.connector.ConnectorAccessControl;
import io.trino.spi.connector.ConnectorSession;
import io.trino.spi.connector.ConnectorSplit;
import io.trino.spi.connector.ConnectorTableMetadata;
import io.trino.spi.connector.ConnectorTransactionHandle;
import io.trino.spi.connector.InMemoryRecordSet;
import io.trino.spi.connector.RecordCursor;
import io.trino.spi.connector.SchemaTableName;
import io.trino.spi.connector.SystemTable;
import io.trino.spi.predicate.TupleDomain;
import io.trino.spi.type.LongTimestampWithTimeZone;
import io.trino.spi.type.TimeZoneKey;
import java.time.Instant;
import java.util.List;
import java.util.Set;

/** {@code system.tables}: the query's checkpoint, for the tables that the user may list. */
final class TablesSystemTable implements SystemTable {
  private static final ConnectorTableMetadata METADATA =
      new ConnectorTableMetadata(
          new SchemaTableName("system", "tables"),
          List.of(
              new ColumnMetadata("table_schema", VARCHAR),
              new ColumnMetadata("table_name", VARCHAR),
              new ColumnMetadata("status", VARCHAR),
              new ColumnMetadata("snapshot_id", BIGINT),
              new ColumnMetadata("complete_through", TIMESTAMP_TZ_MICROS),
              new ColumnMetadata("position", VARCHAR),
              new ColumnMetadata("checkpointed_at", TIMESTAMP_TZ_MICROS)));

  private final Transactions transactions;

  TablesSystemTable(Transactions transactions) {
    this.transactions = transactions;
  }

  /** Only the coordinator knows the transaction's checkpoint. */
  @Override
  public Distribution getDistribution() {
    return Distribution.SINGLE_COORDINATOR;
  }

  @Override
  public ConnectorTableMetadata getTableMetadata() {
    return METADATA;
  }

  // The access control that Trino passes in is bound to the query, and refuses any context but
  // null.
  @SuppressWarnings("NullAway")
  @Override
  public RecordCursor cursor(
      ConnectorTransactionHandle transaction,
      ConnectorSession session,
      TupleDomain<Integer> constraint,
      Set<Integer> requiredColumns,
      ConnectorSplit split,
      ConnectorAccessControl accessControl) {
    PinnedCheckpoint checkpoint = transactions.checkpoint(transaction);
    Set<SchemaTableName> visible =
        accessControl.filterTables(
            null, checkpoint.entries().stream().map(CheckpointEntry::name).collect(toSet()));
    InMemoryRecordSet.Builder rows = InMemoryRecordSet.builder(METADATA);
    for (CheckpointEntry entry : checkpoint.entries()) {
      if (visible.contains(entry.name())) {
        rows.addRow(
            entry.name().getSchemaName(),
            entry.name().getTableName(),
            entry.status(),
            entry.snapshotId().isPresent() ? entry.snapshotId().getAsLong() : null,
            entry.completeThrough().map(TablesSystemTable::timestamp).orElse(null),
            checkpoint.position(),
            timestamp(checkpoint.time()));
      }
    }
    return rows.build().cursor();
  }

  private static LongTimestampWithTimeZone timestamp(Instant time) {
    return LongTimestampWithTimeZone.fromEpochSecondsAndFraction(
        time.getEpochSecond(),
        (long) time.getNano() * PICOSECONDS_PER_NANOSECOND,
        TimeZoneKey.UTC_KEY);
  }
}
