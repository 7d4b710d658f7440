package dev.firn.engine.internal.events.shape;

import static java.util.Objects.requireNonNull;

import dev.firn.engine.internal.events.format.ChangeEvent;
import dev.firn.engine.internal.events.format.Edits;
import dev.firn.engine.internal.events.format.FieldType;
import dev.firn.engine.internal.events.format.Fields;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.Projection;
import dev.firn.feed.internal.FirnColumns;
import dev.firn.source.column.ColumnWriter;
import dev.firn.source.column.RowBatcher;
import dev.firn.writer.internal.ChangeBatch;
import dev.firn.writer.internal.Origin;
import java.math.BigDecimal;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Collectors;
import org.apache.iceberg.types.Type;
import org.jspecify.annotations.Nullable;

/** Writes events that fit a table's shape as rows of change batches. Not thread-safe. */
public final class RowWriter {
  /** A column of the batch. */
  private record Target(
      ColumnWriter column,
      FieldType.Basis basis,
      TableRule.ColumnRule rule,
      boolean inKey,
      boolean isVersion) {}

  private final RowBatcher batches;
  private final Target[] targets;
  private final ColumnIndex index = new ColumnIndex();
  private final List<String> key;
  private final Shape shape;
  private final boolean keepsEvents;

  /** The version-column if it is one of Firn's own, else empty. */
  private final String stampedVersion;

  /** By target, the value in a row from before its column. */
  private final Map<Integer, Object> initials = new HashMap<>();

  private final BitSet given = new BitSet();

  public RowWriter(Projection projection, RowBatcher batches) {
    this.batches = batches;
    EventTable table = (EventTable) projection.table();
    shape = table.shape();
    keepsEvents = table.rule().form().append();
    key = keepsEvents ? List.of() : table.shape().key();
    Optional<String> version = table.rule().form().keying().versionColumn();
    stampedVersion = version.filter(table.rule().form()::isStamp).orElse("");
    Map<String, FieldType> learned =
        table.shape().columns().stream()
            .collect(Collectors.toMap(Shape.Column::name, Shape.Column::type));
    targets = new Target[projection.outputs().size()];
    for (int i = 0; i < targets.length; i++) {
      Projection.Output output = projection.outputs().get(i);
      String name = output.column().name();
      TableRule.ColumnRule rule = table.rule().column(name);
      targets[i] =
          new Target(
              batches.column(i),
              rule.type() != null
                  ? FieldType.Basis.DECLARED
                  : requireNonNull(learned.get(name)).basis(),
              rule,
              key.contains(name),
              version.equals(Optional.of(name)));
      if (key.contains(name) && !shape.isInShardKey(name)) {
        batches.column(i).avoidNulls();
      }
      index.put(name, i);
      Object initial = output.mask() == null ? table.initial(name) : null;
      if (initial != null) {
        initials.put(i, initial);
      }
    }
  }

  /**
   * Adds one row, or two for an update whose old row matters. A truncate is left to the caller.
   *
   * @param bytes the size of the event's message
   */
  public void write(ChangeEvent event, int bytes) {
    Origin origin = event.origin();
    if (event.kind() == ChangeEvent.Kind.READ) {
      // A transaction that was open during a snapshot has a lower lsn than its rows, yet is newer.
      batches.startRow(
          new Origin(
              origin.commitMicros(),
              origin.transaction(),
              stampedVersion.equals(FirnColumns.LSN) ? null : origin.lsn(),
              origin.xmin(),
              true));
    } else if (event.kind() == ChangeEvent.Kind.TOMBSTONE
        && stampedVersion.equals(FirnColumns.ORIGIN_TIME)) {
      // A tombstone has no time to be its version, and only a batch's first rows can lack an
      // origin.
      batches.flush();
      batches.startRow(null);
    } else {
      batches.startRow(origin);
    }
    boolean partial = event.kind() == ChangeEvent.Kind.PATCH;
    switch (event.kind()) {
      case READ, INSERT -> row(event.after(), ChangeBatch.Operation.INSERT, false, bytes);
      case DELETE, TOMBSTONE -> row(event.before(), ChangeBatch.Operation.DELETE, false, bytes);
      case UPDATE, PATCH -> {
        if (!event.before().isEmpty() && (key.isEmpty() || movesKey(event))) {
          row(event.before(), ChangeBatch.Operation.BEFORE, partial && keepsEvents, 0);
        }
        row(event.after(), ChangeBatch.Operation.UPDATE, partial, bytes);
      }
      case TRUNCATE, RESHARD -> throw new IllegalArgumentException(event.kind() + " is no row");
    }
  }

  private boolean movesKey(ChangeEvent event) {
    boolean moves = false;
    for (String name : key) {
      Object old = event.before().get(name);
      if ((old == null && !shape.isInShardKey(name)) || old == Fields.UNCHANGED) {
        return false;
      }
      moves |= !Objects.equals(old, event.after().get(name));
    }
    return moves;
  }

  private void row(Fields row, ChangeBatch.Operation operation, boolean partial, int bytes) {
    boolean whole = !operation.removes() || key.isEmpty();
    given.clear();
    for (int field = 0; field < row.size(); field++) {
      int column = index.find(row, field);
      Object value = row.value(field);
      if (column >= 0) {
        given.set(column);
      }
      if (column >= 0
          && value != null
          && (whole
              || targets[column].inKey
              || (targets[column].isVersion && !row.mayBeMadeUp(field)))) {
        set(targets[column], value, row.type(field));
      }
    }
    if (whole && !partial && !initials.isEmpty() && given.cardinality() < targets.length) {
      initials.forEach(
          (column, initial) -> {
            if (!given.get(column)) {
              set(targets[column], initial, null);
            }
          });
    }
    for (int column = 0; partial && column < targets.length; column++) {
      if (!given.get(column)) {
        targets[column].column.markUnchanged();
      }
    }
    if (partial) {
      batches.markPartial();
    }
    batches.endRow(operation, bytes);
  }

  private static void set(Target target, Object value, @Nullable FieldType told) {
    ColumnWriter column = target.column;
    if (value == Fields.UNCHANGED) {
      column.markUnchanged();
    } else if (value instanceof Edits edits) {
      edits.patches().forEach(column::patch);
    } else if (column.output().masked() || column.output().numberText()) {
      column.writeObject(value);
    } else {
      Object read =
          target.rule.type() == null
              ? value
              : Declared.read(value, column.output().type(), target.rule.from());
      if (changesShape(target, read)) {
        column.rescue(read);
      } else if (read instanceof BigDecimal number
          && told != null
          && told.type().typeId() == Type.TypeID.DECIMAL) {
        column.writeDecimal(number);
      } else {
        column.writeObject(read);
      }
    }
  }

  /** Strings and documents are both text in the lake, where a reader could not tell them apart. */
  private static boolean changesShape(Target target, Object value) {
    return switch (target.basis) {
      case OBJECT_ID -> !(value instanceof Fields.ObjectId);
      case JSON -> !(value instanceof Fields.JsonText);
      case INFERRED ->
          !(value instanceof String)
              && target.column.output().type().typeId() == Type.TypeID.STRING;
      case DECLARED, UNKNOWN -> false;
    };
  }
}
