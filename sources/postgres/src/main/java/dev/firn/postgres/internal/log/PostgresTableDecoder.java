package dev.firn.postgres.internal.log;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.postgres.internal.catalog.PostgresColumn;
import dev.firn.postgres.internal.catalog.PostgresFingerprint;
import dev.firn.postgres.internal.catalog.PostgresTable;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.connection.ServerEncoding;
import dev.firn.postgres.internal.rows.RowSizeLimit;
import dev.firn.postgres.internal.rows.TableFailures;
import dev.firn.postgres.internal.slot.LogInput;
import dev.firn.postgres.internal.slot.Lsn;
import dev.firn.postgres.types.PostgresType;
import dev.firn.source.TableOutOfSyncException;
import dev.firn.source.TableSubscription;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.table.Projection;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Reads one table's messages of pgoutput, whatever columns the table had when they were written.
 */
final class PostgresTableDecoder implements AutoCloseable {
  private static final long REAL_ARRAY_OID = 1021;

  /**
   * A column as a relation message lists it.
   *
   * @param inReplicaIdentity whether it is part of the replica identity
   */
  record RelationColumn(String name, long type, boolean inReplicaIdentity) {}

  private final PostgresTable table;
  private final PostgresFingerprint storedFingerprint;
  private final long from;
  private final long readBackUntil;
  private final int[] keyColumns;
  private final boolean keepsEvents;
  private final boolean filtered;
  private final BatchingTupleSink batches;
  private final TupleSink changes;
  private final TupleSink readBack;
  private final LogTuple before;
  private final LogTuple after;
  private final ServerEncoding encoding;

  /** For each index in a tuple, whether it is text that Firn uses. Other text may be anything. */
  private final boolean[] usedText;

  private List<RelationColumn> logged = List.of();
  private boolean fullIdentity;

  /** For each logged column, its index in a tuple or -1. Null until a row needs it. */
  private int @Nullable [] tupleIndexes;

  PostgresTableDecoder(
      TableSubscription subscription, PostgresSession session, ServerEncoding encoding) {
    this.encoding = encoding;
    Projection projection = subscription.projection();
    table = (PostgresTable) projection.table();
    storedFingerprint = PostgresFingerprint.fromJson(subscription.fingerprint());
    from = Lsn.parse(subscription.from());
    keyColumns = table.keyIndexes();
    keepsEvents = subscription.receiver().keepsEvents();
    filtered = !table.scope().filter().rowFilter().isEmpty();
    batches = new BatchingTupleSink(projection, subscription.receiver());
    List<PostgresColumn> generated =
        table.postgresColumns().stream()
            .filter(
                column -> column.generated() != null && projection.indexOf(column.number()) >= 0)
            .toList();
    changes =
        generated.isEmpty()
            ? batches
            : new GeneratedColumnSink(session, subscription, generated, batches);
    readBack =
        subscription.readBack().isPresent()
            ? new ReadBackTupleSink(subscription, batches)
            : changes;
    readBackUntil =
        subscription.readBack().map(snapshot -> Lsn.parse(snapshot.position())).orElse(0L);
    before = new LogTuple(table.postgresColumns().size());
    after = new LogTuple(table.postgresColumns().size());
    Set<Integer> used = new HashSet<>(table.key());
    projection.outputs().forEach(output -> used.add(output.column().id()));
    generated.forEach(column -> used.addAll(table.inputsOf(column.column())));
    usedText = new boolean[table.postgresColumns().size()];
    used.forEach(
        number -> usedText[table.indexOf(number)] = table.column(number).type().hasFreeText());
  }

  PostgresTable table() {
    return table;
  }

  /** Whether the transaction that commits at this LSN is after the table's position. */
  boolean needsTransaction(long commitLsn) {
    return commitLsn >= from;
  }

  void setRelation(List<RelationColumn> columns, boolean full) {
    if (!columns.equals(logged) || full != fullIdentity) {
      logged = columns;
      fullIdentity = full;
      tupleIndexes = null;
    }
  }

  /** Checks a partition that the log names before a row of this table. */
  void checkPartition(long oid) {
    if (table.partitioned()
        && Stream.concat(
                storedFingerprint.storage().stream(), table.currentFingerprint().storage().stream())
            .noneMatch(part -> part.oid() == oid)) {
      throw new TableOutOfSyncException(
          table.name(), "the log has rows of a partition that has come and gone");
    }
  }

  /**
   * Reads an Insert, Update or Delete message. The buffer is positioned after the relation's oid.
   */
  void readRow(byte kind, ByteBuffer message, long commitLsn, ChangeOrigin origin) {
    before.origin(origin);
    after.origin(origin);
    if (message.get(message.position()) == LogInput.STUB) {
      throw rowFailure(
          RowSizeLimit.problem(table.name(), message.getInt(message.position() + 1)), origin);
    }
    int[] indexes = tupleIndexes == null ? matchColumns() : tupleIndexes;
    TupleSink sink = sinkFor(commitLsn);
    byte marker = message.get();
    boolean hasOld = marker != 'N';
    requireWellFormed(hasOld ? kind != 'I' && (marker == 'K' || marker == 'O') : kind != 'D');
    if (hasOld) {
      readTuple(message, indexes, before);
    }
    if (kind == 'D') {
      requireWellFormed(!message.hasRemaining());
      sink.row(Operation.DELETE, before);
      before.release(indexes);
      return;
    }
    requireWellFormed(!hasOld || message.get() == 'N');
    readTuple(message, indexes, after);
    requireWellFormed(!message.hasRemaining());
    // An update that brings a row into the filter comes as an insert, without its large values.
    if (filtered && kind == 'I' && after.hasUnchangedValues()) {
      throw new TableOutOfSyncException(
          table.name(),
          "a row has entered the publication's filter, and the log has only part of it");
    }
    if (hasOld) {
      after.fillFrom(before);
      if (keepsEvents || keyColumns.length == 0 || !after.sameAs(before, keyColumns)) {
        sink.row(Operation.BEFORE, before);
      }
    } else if (kind == 'U' && keyColumns.length == 0) {
      throw new TableOutOfSyncException(
          table.name(), "an update in the log does not have the old row");
    }
    sink.row(kind == 'I' ? Operation.INSERT : Operation.UPDATE, after);
    before.release(indexes);
    after.release(indexes);
  }

  void truncate(long commitLsn, ChangeOrigin origin) {
    sinkFor(commitLsn).truncate(origin);
  }

  void flush() {
    readBack.flush();
    changes.flush();
  }

  @Override
  public void close() {
    batches.close();
  }

  private TupleSink sinkFor(long commitLsn) {
    return commitLsn < readBackUntil ? readBack : changes;
  }

  private int[] matchColumns() {
    flush();
    int[] numbers =
        RelationColumnMatcher.match(
                storedFingerprint,
                table.currentFingerprint(),
                logged.stream().map(RelationColumn::name).toList())
            .orElseThrow(
                () ->
                    new TableOutOfSyncException(
                        table.name(),
                        "the log has rows with columns that it is not known to have had"));
    int[] indexes = Arrays.stream(numbers).map(table::indexOf).toArray();
    Set<Integer> identity = new HashSet<>();
    Set<Integer> realColumns = new HashSet<>();
    for (int i = 0; i < numbers.length; i++) {
      RelationColumn column = logged.get(i);
      if (column.inReplicaIdentity) {
        identity.add(numbers[i]);
      }
      if (PostgresType.Kind.of(column.type) == PostgresType.Kind.FLOAT4
          || column.type == REAL_ARRAY_OID) {
        realColumns.add(indexes[i]);
      }
    }
    if (!fullIdentity && !identity.isEmpty() && !identity.equals(Set.copyOf(table.key()))) {
      throw new TableOutOfSyncException(table.name(), "it had another key for a while");
    }
    batches.setRealColumns(realColumns);
    // A column that was added after these rows were logged keeps its initial value from row to row.
    for (int column = 0; column < table.postgresColumns().size(); column++) {
      String initial = table.initialText(table.postgresColumns().get(column), storedFingerprint);
      before.set(column, initial == null ? null : initial.getBytes(UTF_8));
      after.set(column, initial == null ? null : initial.getBytes(UTF_8));
    }
    tupleIndexes = indexes;
    return indexes;
  }

  private void readTuple(ByteBuffer message, int[] indexes, LogTuple tuple) {
    if (message.getShort() != indexes.length) {
      throw new TableOutOfSyncException(
          table.name(), "a row in the log does not match the columns that the log gave");
    }
    for (int index : indexes) {
      byte form = message.get();
      requireWellFormed(form == 't' || form == 'u' || form == 'n');
      if (form == 't') {
        int length = message.getInt();
        requireWellFormed(length >= 0 && length <= message.remaining());
        if (index >= 0) {
          setValue(
              tuple, index, message.array(), message.arrayOffset() + message.position(), length);
        }
        message.position(message.position() + length);
      } else if (index >= 0 && form == 'u') {
        tuple.setUnchanged(index);
      } else if (index >= 0) {
        tuple.setNull(index);
      }
    }
  }

  private void setValue(LogTuple tuple, int index, byte[] bytes, int start, int length) {
    if (!usedText[index] || encoding.isReady(bytes, start, start + length)) {
      tuple.set(index, bytes, start, length);
      return;
    }
    byte[] converted = encoding.convert(bytes, start, start + length);
    if (converted == null) {
      String column = table.postgresColumns().get(index).column().name();
      throw rowFailure(TableFailures.badBytes(table, column, encoding.problem()), tuple.origin());
    }
    tuple.set(index, converted);
  }

  /** The row is named by its transaction, as its key is a value that may not be shown. */
  private TableUnavailableException rowFailure(String problem, ChangeOrigin origin) {
    return TableFailures.ofRow(
        table,
        problem,
        "The log has it in the transaction that commits at %s. To find that one's rows: %s"
            .formatted(
                Lsn.format(requireNonNull(origin.lsn())),
                TableFailures.keyQuery(table, "xmin = '%d'".formatted(origin.transaction()))));
  }

  private void requireWellFormed(boolean wellFormed) {
    if (!wellFormed) {
      throw new TableOutOfSyncException(table.name(), "a row in the log is malformed");
    }
  }
}
