package dev.firn.engine.internal.events.shape;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.firn.engine.internal.events.format.ChangeEvent;
import dev.firn.engine.internal.events.format.Edits;
import dev.firn.engine.internal.events.format.FieldType;
import dev.firn.engine.internal.events.format.Fields;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.Mask;
import dev.firn.engine.internal.source.Projection;
import dev.firn.feed.internal.Cells;
import dev.firn.feed.internal.FirnColumns;
import dev.firn.writer.internal.ChangeBatch;
import dev.firn.writer.internal.Origin;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.Collectors;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.IntVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.iceberg.types.Type;
import org.jspecify.annotations.Nullable;

/** Writes events that fit a table's shape as rows of change batches. Not thread-safe. */
public final class RowWriter {
  /** A column of the batch. */
  private record Target(
      int batchColumn,
      Type type,
      FieldType.Basis basis,
      TableRule.ColumnRule rule,
      Mask.@Nullable Hasher hasher,
      boolean inKey,
      boolean inShardKey,
      boolean isVersion,
      boolean numberText) {}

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

  public RowWriter(Projection projection) {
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
              output.batchColumn(),
              output.type(),
              rule.type() != null
                  ? FieldType.Basis.DECLARED
                  : requireNonNull(learned.get(name)).basis(),
              rule,
              output.mask() == null ? null : output.mask().newHasher(),
              key.contains(name),
              shape.isInShardKey(name),
              version.equals(Optional.of(name)),
              output.numberText());
      index.put(name, i);
      Object initial = output.mask() == null ? table.initial(name) : null;
      if (initial != null) {
        initials.put(i, initial);
      }
    }
  }

  /** Adds one row, or for an update whose old row matters two. A truncate is the caller's. */
  public void write(ChangeEvent event, ChangeBatch batch) {
    Origin origin = event.origin();
    if (event.kind() == ChangeEvent.Kind.READ) {
      // A transaction that was open during a snapshot has a lower lsn than its rows, yet is newer.
      batch.origin(
          new Origin(
              origin.commitMicros(),
              origin.transaction(),
              stampedVersion.equals(FirnColumns.LSN) ? null : origin.lsn(),
              origin.xmin(),
              true));
    } else if (!mustStartBatch(event)) {
      batch.origin(origin);
    }
    boolean partial = event.kind() == ChangeEvent.Kind.PATCH;
    switch (event.kind()) {
      case READ, INSERT -> row(event.after(), ChangeBatch.Operation.INSERT, false, batch);
      case DELETE, TOMBSTONE -> row(event.before(), ChangeBatch.Operation.DELETE, false, batch);
      case UPDATE, PATCH -> {
        if (!event.before().isEmpty() && (key.isEmpty() || movesKey(event))) {
          row(event.before(), ChangeBatch.Operation.BEFORE, partial && keepsEvents, batch);
        }
        row(event.after(), ChangeBatch.Operation.UPDATE, partial, batch);
      }
      case TRUNCATE, RESHARD -> throw new IllegalArgumentException(event.kind() + " is no row");
    }
  }

  /**
   * A tombstone has no time to be its version, and only a batch's first rows can be without one.
   */
  boolean mustStartBatch(ChangeEvent event) {
    return event.kind() == ChangeEvent.Kind.TOMBSTONE
        && stampedVersion.equals(FirnColumns.ORIGIN_TIME);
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

  private void row(
      Fields row, ChangeBatch.Operation operation, boolean partial, ChangeBatch batch) {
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
        set(targets[column], value, row.type(field), batch);
      }
    }
    if (whole && !partial && !initials.isEmpty() && given.cardinality() < targets.length) {
      initials.forEach(
          (column, initial) -> {
            if (!given.get(column)) {
              set(targets[column], initial, null, batch);
            }
          });
    }
    for (int column = 0; partial && column < targets.length; column++) {
      if (!given.get(column)) {
        batch.markAbsent(targets[column].batchColumn);
      }
    }
    if (partial) {
      batch.markPartial();
    }
    batch.endRow(operation);
  }

  private void set(Target target, Object value, @Nullable FieldType told, ChangeBatch batch) {
    FieldVector vector = batch.vector(target.batchColumn);
    if (value == Fields.UNCHANGED) {
      batch.markAbsent(target.batchColumn);
    } else if (value instanceof Edits edits) {
      edit(target, edits, batch);
    } else if (target.hasher != null) {
      Cells.set(vector, batch.size(), target.hasher.hash(Values.text(value)));
    } else if (target.numberText) {
      setNumberText(target, value, batch);
    } else if (target.rule.type() != null || !setPlain(value, target, vector, batch.size())) {
      Object read =
          target.rule.type() == null
              ? value
              : Declared.read(value, target.type, target.rule.from());
      Object held = changesShape(target, read) ? null : Values.exact(read, target.type);
      if (held == null) {
        rescue(target, read, told, batch);
        held = Values.nearest(read, target.type);
        held =
            held == null && target.inKey && !target.inShardKey ? filler(read, target.type) : held;
      }
      if (held instanceof Long whole) {
        Cells.setWhole(vector, batch.size(), whole);
      } else {
        Cells.set(vector, batch.size(), held);
      }
    }
  }

  private static void rescue(
      Target target, Object value, @Nullable FieldType told, ChangeBatch batch) {
    String text = Values.text(value);
    if (value instanceof Number || value instanceof List) {
      boolean decimal =
          value instanceof BigDecimal number
              && (number.scale() == 0
                  || (told != null && told.type().typeId() == Type.TypeID.DECIMAL));
      batch.rescue(new ChangeBatch.RescuedNumber(target.batchColumn, text, !decimal));
    } else {
      batch.rescue(target.batchColumn, text);
    }
  }

  /** For a column of numbers that has become a string. It takes nothing but numbers, as before. */
  private static void setNumberText(Target target, Object value, ChangeBatch batch) {
    Object text = Values.numberText(value, target.type);
    if (text == null) {
      batch.rescue(target.batchColumn, Values.text(value));
      text = target.inKey && !target.inShardKey ? filler(value, target.type) : null;
    }
    Cells.set(batch.vector(target.batchColumn), batch.size(), text);
  }

  /**
   * A short cut for the commonest values, in columns of their own type. Returns false for others.
   */
  private static boolean setPlain(Object value, Target target, FieldVector vector, int row) {
    if (value instanceof Long whole && vector instanceof BigIntVector longs) {
      longs.setSafe(row, whole);
    } else if (value instanceof Long whole
        && whole == whole.intValue()
        && vector instanceof IntVector ints) {
      ints.setSafe(row, whole.intValue());
    } else if (value instanceof String text
        && vector instanceof VarCharVector texts
        && !changesShape(target, value)) {
      texts.setSafe(row, text.getBytes(UTF_8));
    } else {
      return false;
    }
    return true;
  }

  /** Strings and documents are both text in the lake, where a reader could not tell them apart. */
  private static boolean changesShape(Target target, Object value) {
    return switch (target.basis) {
      case OBJECT_ID -> !(value instanceof Fields.ObjectId);
      case JSON -> !(value instanceof Fields.JsonText);
      case INFERRED -> !(value instanceof String) && target.type.typeId() == Type.TypeID.STRING;
      case DECLARED, UNKNOWN -> false;
    };
  }

  /** A key's column is never null. Its rescued text tells such keys apart. */
  private static @Nullable Object filler(Object value, Type type) {
    return switch (type.typeId()) {
      case STRING -> Values.text(value);
      case BOOLEAN -> false;
      case FLOAT -> 0f;
      case DOUBLE -> 0d;
      case UUID -> new UUID(0, 0);
      case BINARY -> ByteBuffer.allocate(0);
      case LIST -> null;
      default -> 0L;
    };
  }

  /** A hash cannot be patched, and the old one would be a wrong value. */
  private static void edit(Target target, Edits edits, ChangeBatch batch) {
    if (target.hasher == null && target.type.isPrimitiveType()) {
      edits.patches().forEach(patch -> batch.patch(target.batchColumn, patch));
    }
  }
}
