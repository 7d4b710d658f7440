package dev.firn.engine.internal.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.engine.internal.postgres.values.PgType;
import dev.firn.engine.internal.source.OutOfStep;
import dev.firn.engine.internal.source.Projection;
import dev.firn.engine.internal.source.Subscription;
import dev.firn.writer.internal.ChangeBatch;
import dev.firn.writer.internal.Origin;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reads one table's messages of pgoutput, whatever shape the table had when they were written. */
final class TableDecoder implements AutoCloseable {
  private static final long REAL_ARRAY = 1021;

  /**
   * A column as a relation message lists it.
   *
   * @param identifies whether it is part of the replica identity
   */
  record LoggedColumn(String name, long type, boolean identifies) {}

  private final PgTable table;
  private final Fingerprint old;
  private final long from;
  private final long readBackUntil;
  private final int[] keyColumns;
  private final boolean keepsEvents;
  private final boolean filtered;
  private final BatchSink batches;
  private final RowSink changes;
  private final RowSink readBack;
  private final Tuple before;
  private final Tuple after;

  private List<LoggedColumn> logged = List.of();
  private boolean fullIdentity;

  /** For each logged column, its place in a tuple or -1. Null until a row needs it. */
  private int @Nullable [] places;

  TableDecoder(Subscription subscription, Session session) {
    Projection projection = subscription.projection();
    table = (PgTable) projection.table();
    old = Fingerprint.fromJson(subscription.fingerprint().text());
    from = Lsn.parse(subscription.from().text());
    keyColumns = table.key().stream().mapToInt(table::indexOf).toArray();
    keepsEvents = subscription.receiver().keepsEvents();
    filtered = !table.scope().part().rowFilter().isEmpty();
    batches = new BatchSink(projection, subscription.receiver());
    List<PgColumn> generated =
        table.pgColumns().stream()
            .filter(
                column -> column.generated() != null && projection.indexOf(column.number()) >= 0)
            .toList();
    changes =
        generated.isEmpty()
            ? batches
            : new GeneratedColumns(session, subscription, generated, batches);
    readBack =
        subscription
            .readBack()
            .<RowSink>map(snapshot -> new ReadBack(subscription, snapshot, batches))
            .orElse(changes);
    readBackUntil =
        subscription.readBack().map(snapshot -> Lsn.parse(snapshot.position().text())).orElse(0L);
    before = new Tuple(table.pgColumns().size());
    after = new Tuple(table.pgColumns().size());
  }

  PgTable table() {
    return table;
  }

  /** Whether the table lacks the transaction that commits there. */
  boolean wants(long commitLsn) {
    return commitLsn >= from;
  }

  void relation(List<LoggedColumn> columns, boolean full) {
    if (!columns.equals(logged) || full != fullIdentity) {
      logged = columns;
      fullIdentity = full;
      places = null;
    }
  }

  /** Checks a partition that the log names before a row of this table. */
  void partition(long oid) {
    if (table.partitioned()
        && Stream.concat(old.storage().stream(), table.print().storage().stream())
            .noneMatch(part -> part.oid() == oid)) {
      throw new OutOfStep(table.name(), "the log has rows of a partition that has come and gone");
    }
  }

  /** Reads an insert, update or delete from after its relation's id. */
  void row(byte kind, ByteBuffer message, long commitLsn, Origin origin) {
    before.origin(origin);
    after.origin(origin);
    RowSize.check(table.name(), message.remaining());
    int[] aligned = places == null ? align() : places;
    RowSink sink = sink(commitLsn);
    byte marker = message.get();
    boolean hasOld = marker != 'N';
    require(hasOld ? kind != 'I' && (marker == 'K' || marker == 'O') : kind != 'D');
    if (hasOld) {
      read(message, aligned, before);
    }
    if (kind == 'D') {
      require(!message.hasRemaining());
      sink.row(ChangeBatch.Operation.DELETE, before);
      before.release(aligned);
      return;
    }
    require(!hasOld || message.get() == 'N');
    read(message, aligned, after);
    require(!message.hasRemaining());
    // An update that brings a row into the filter comes as an insert, without its large values.
    if (filtered && kind == 'I' && after.lacksValues()) {
      throw new OutOfStep(
          table.name(),
          "a row has entered the publication's filter, and the log has only part of it");
    }
    if (hasOld) {
      after.fillFrom(before);
      if (keepsEvents || keyColumns.length == 0 || !after.sameAs(before, keyColumns)) {
        sink.row(ChangeBatch.Operation.BEFORE, before);
      }
    } else if (kind == 'U' && keyColumns.length == 0) {
      throw new OutOfStep(table.name(), "an update in the log does not have the old row");
    }
    sink.row(kind == 'I' ? ChangeBatch.Operation.INSERT : ChangeBatch.Operation.UPDATE, after);
    before.release(aligned);
    after.release(aligned);
  }

  void truncate(long commitLsn, Origin origin) {
    sink(commitLsn).truncate(origin);
  }

  void flush() {
    readBack.flush();
    changes.flush();
  }

  @Override
  public void close() {
    batches.close();
  }

  private RowSink sink(long commitLsn) {
    return commitLsn < readBackUntil ? readBack : changes;
  }

  private int[] align() {
    flush();
    int[] numbers =
        Alignment.of(old, table.print(), logged.stream().map(LoggedColumn::name).toList())
            .orElseThrow(
                () ->
                    new OutOfStep(
                        table.name(),
                        "the log has rows with columns that it is not known to have had"));
    int[] aligned = Arrays.stream(numbers).map(table::indexOf).toArray();
    Set<Integer> identity = new HashSet<>();
    Set<Integer> reals = new HashSet<>();
    for (int i = 0; i < numbers.length; i++) {
      LoggedColumn column = logged.get(i);
      if (column.identifies) {
        identity.add(numbers[i]);
      }
      if (PgType.Kind.of(column.type) == PgType.Kind.FLOAT4 || column.type == REAL_ARRAY) {
        reals.add(aligned[i]);
      }
    }
    if (!fullIdentity && !identity.isEmpty() && !identity.equals(Set.copyOf(table.key()))) {
      throw new OutOfStep(table.name(), "it had another key for a while");
    }
    batches.expect(reals);
    // Columns that the log's rows do not have yet keep this value from row to row.
    for (int column = 0; column < table.pgColumns().size(); column++) {
      String initial = table.initialText(table.pgColumns().get(column), old);
      before.set(column, initial == null ? null : initial.getBytes(UTF_8));
      after.set(column, initial == null ? null : initial.getBytes(UTF_8));
    }
    places = aligned;
    return aligned;
  }

  private void read(ByteBuffer message, int[] aligned, Tuple tuple) {
    if (message.getShort() != aligned.length) {
      throw new OutOfStep(
          table.name(), "a row in the log does not match the columns that the log gave");
    }
    for (int place : aligned) {
      byte form = message.get();
      require(form == 't' || form == 'u' || form == 'n');
      if (form == 't') {
        int length = message.getInt();
        require(length >= 0 && length <= message.remaining());
        if (place >= 0) {
          tuple.set(place, message.array(), message.arrayOffset() + message.position(), length);
        }
        message.position(message.position() + length);
      } else if (place >= 0 && form == 'u') {
        tuple.setUnchanged(place);
      } else if (place >= 0) {
        tuple.setNull(place);
      }
    }
  }

  private void require(boolean wellFormed) {
    if (!wellFormed) {
      throw new OutOfStep(table.name(), "a row in the log is malformed");
    }
  }
}
