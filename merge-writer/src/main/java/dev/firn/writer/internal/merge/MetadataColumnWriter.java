package dev.firn.writer.internal.merge;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.catalog.table.CommittedPosition;
import dev.firn.catalog.table.FirnColumns;
import dev.firn.columnar.arrow.VectorValues;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.columnar.batch.RowEventType;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.iceberg.Schema;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.types.Types.NestedField;
import org.apache.iceberg.util.DateTimeUtil;
import org.apache.iceberg.util.PropertyUtil;
import org.jspecify.annotations.Nullable;

/**
 * Fills in the columns that say when and how a row changed, for a table that has them. Thread-safe.
 *
 * <p>An insert without a {@link ChangeOrigin} was read by a copy.
 */
public final class MetadataColumnWriter {
  private static final String LAST_EVENT = "firn.last-event-number";
  private static final String LAST_SEQUENCE = "firn.last-seq";

  /** The table properties that are counters, which rise from commit to commit. */
  public static final Set<String> COUNTERS = Set.of(LAST_EVENT, LAST_SEQUENCE);

  private static final long NO_TIME = Long.MIN_VALUE;

  private final List<String> names;
  private final boolean metadata;
  private final boolean events;
  private final byte[] pipeline;
  private final AtomicLong lastEvent;
  private final AtomicLong sourceMicros = new AtomicLong(NO_TIME);

  public MetadataColumnWriter(Map<String, String> properties, Schema schema, String pipeline) {
    this.names = schema.columns().stream().map(NestedField::name).toList();
    this.metadata = FirnColumns.hasMetadata(schema);
    this.events = FirnColumns.isEventLog(schema);
    this.pipeline = pipeline.getBytes(UTF_8);
    this.lastEvent = new AtomicLong(PropertyUtil.propertyAsLong(properties, LAST_EVENT, 0));
  }

  /**
   * More than the sequence number of any row that a table has ever had. A job's numbers may be
   * ahead of Iceberg's.
   */
  public static long nextSequence(TableMetadata table) {
    return Math.max(table.lastSequenceNumber(), table.propertyAsLong(LAST_SEQUENCE, 0)) + 1;
  }

  /**
   * Fills in the columns of a batch that is not sealed yet.
   *
   * @param marker the event of every row, if they are no changes of rows
   */
  public void fill(ChangeBatch batch, @Nullable RowEventType marker) {
    batch.lastOrigin().ifPresent(this::recordSourceTime);
    if (metadata) {
      fillMetadata(batch, marker);
    }
    if (events) {
      fillEvents(batch, marker);
    }
  }

  /** Gives the rows their commit's sequence number, which changes if they are merged again. */
  public void setSequenceNumber(ChangeBatch batch, long sequence) {
    if (metadata) {
      FieldVector vector = vector(batch, FirnColumns.SEQUENCE);
      for (int row = 0; row < batch.size(); row++) {
        VectorValues.setLong(vector, row, sequence);
      }
    }
  }

  public void recordSourceTime(ChangeOrigin origin) {
    sourceMicros.set(origin.commitMicros());
  }

  /** Counters, which only rise. Takes the number of the commit's rows, or 0 if it has none. */
  public Map<String, String> toProperties(long sequence) {
    Map<String, String> properties = new HashMap<>();
    if (events) {
      properties.put(LAST_EVENT, Long.toString(lastEvent.get()));
    }
    if (metadata && sequence > 0) {
      properties.put(LAST_SEQUENCE, Long.toString(sequence));
    }
    return properties;
  }

  public Map<String, String> toSummary() {
    long micros = sourceMicros.get();
    return micros == NO_TIME
        ? Map.of()
        : Map.of(
            CommittedPosition.SOURCE_TIME,
            Instant.EPOCH.plus(micros, ChronoUnit.MICROS).toString());
  }

  public void committed() {
    sourceMicros.set(NO_TIME);
  }

  private void fillMetadata(ChangeBatch batch, @Nullable RowEventType marker) {
    VarCharVector operations = (VarCharVector) vector(batch, FirnColumns.OPERATION);
    VarCharVector processed = (VarCharVector) vector(batch, FirnColumns.PROCESSED_AT);
    VarCharVector shards = (VarCharVector) vector(batch, FirnColumns.SHARD);
    FieldVector times = vector(batch, FirnColumns.ORIGIN_TIME);
    FieldVector transactions = vector(batch, FirnColumns.TRANSACTION);
    FieldVector lsns = vector(batch, FirnColumns.LSN);
    FieldVector xmins = vector(batch, FirnColumns.XMIN);
    byte[] now = Long.toString(System.currentTimeMillis()).getBytes(UTF_8);
    byte[] letter = new byte[1];
    int deleted = names.indexOf(FirnColumns.DELETED);
    batch.forEachRow(
        (origin, row) -> {
          if (marker == null) {
            boolean tombstone = deleted >= 0 && VectorValues.isTrue(batch.vector(deleted), row);
            letter[0] =
                letter(tombstone ? RowEventType.DELETE : event(batch.operation(row), origin));
            operations.setSafe(row, letter);
          }
          processed.setSafe(row, now);
          shards.setSafe(row, pipeline);
          if (origin != null) {
            VectorValues.setLong(times, row, Math.floorDiv(origin.commitMicros(), 1000));
            VectorValues.set(transactions, row, origin.transaction());
            VectorValues.set(lsns, row, origin.lsn());
            VectorValues.set(xmins, row, origin.xmin());
          }
        });
  }

  private void fillEvents(ChangeBatch batch, @Nullable RowEventType marker) {
    FieldVector kinds = vector(batch, FirnColumns.EVENT);
    FieldVector times = vector(batch, FirnColumns.EVENT_TIME);
    FieldVector numbers = vector(batch, FirnColumns.EVENT_NUMBER);
    FieldVector unchanged = vector(batch, FirnColumns.UNCHANGED);
    long now = DateTimeUtil.microsFromInstant(Instant.now());
    long first = lastEvent.getAndAdd(batch.size()) + 1;
    batch.forEachRow(
        (origin, row) -> {
          (marker != null ? marker : event(batch.operation(row), origin)).writeTo(kinds, row);
          VectorValues.setLong(times, row, origin == null ? now : origin.commitMicros());
          VectorValues.setLong(numbers, row, first + row);
          if (!batch.absentColumns().isEmpty()) {
            List<String> absent =
                batch.absentColumns().stream()
                    .filter(column -> batch.isAbsent(column, row))
                    .mapToObj(names::get)
                    .toList();
            VectorValues.set(unchanged, row, absent.isEmpty() ? null : absent);
          }
        });
  }

  private byte letter(RowEventType event) {
    return (byte)
        switch (event) {
          case READ -> 'r';
          case CREATE -> 'c';
          case UPDATE_POSTIMAGE -> 'u';
          // In a table of rows, what stays under a key that an update has left is a deleted row.
          case UPDATE_PREIMAGE -> events ? 'u' : 'd';
          default -> 'd';
        };
  }

  private static RowEventType event(Operation operation, @Nullable ChangeOrigin origin) {
    return operation == Operation.INSERT && (origin == null || origin.snapshotRead())
        ? RowEventType.READ
        : operation.event();
  }

  private FieldVector vector(ChangeBatch batch, String name) {
    return batch.vector(names.indexOf(name));
  }
}
