package dev.firn.events.schema;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.table.FirnColumns;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.FieldType;
import dev.firn.events.format.Fields;
import dev.firn.events.format.JsonEdits;
import dev.firn.source.column.ColumnWriter;
import dev.firn.source.column.RowBatcher;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.Projection;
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

/** Writes events that fit a table's schema as rows. Not thread-safe. */
public final class EventRowWriter {
  /** A column of the batch. */
  private record OutputColumn(
      ColumnWriter column,
      FieldType.Basis basis,
      TableRule.ColumnRule rule,
      boolean inKey,
      boolean isVersion) {}

  private final RowBatcher batches;
  private final OutputColumn[] outputs;
  private final FieldIndex index = new FieldIndex();
  private final List<String> key;
  private final InferredSchema schema;
  private final boolean keepsEvents;

  /** The rule's version-column if that is a metadata column such as the LSN, else empty. */
  private final String metadataVersionColumn;

  /** By output, the value for an event that is older than the column and so lacks it. */
  private final Map<Integer, Object> initialValues = new HashMap<>();

  private final BitSet presentColumns = new BitSet();

  public EventRowWriter(Projection projection, RowBatcher batches) {
    this.batches = batches;
    EventTable table = (EventTable) projection.table();
    schema = table.schema();
    keepsEvents = table.rule().writeMode().append();
    key = keepsEvents ? List.of() : table.schema().key();
    Optional<String> version = table.rule().writeMode().keyRule().versionColumn();
    metadataVersionColumn = version.filter(table.rule().writeMode()::isOriginColumn).orElse("");
    Map<String, FieldType> inferred =
        table.schema().columns().stream()
            .collect(Collectors.toMap(InferredSchema.Column::name, InferredSchema.Column::type));
    outputs = new OutputColumn[projection.outputs().size()];
    for (int i = 0; i < outputs.length; i++) {
      Projection.Output output = projection.outputs().get(i);
      String name = output.column().name();
      TableRule.ColumnRule rule = table.rule().column(name);
      outputs[i] =
          new OutputColumn(
              batches.column(i),
              rule.type() != null
                  ? FieldType.Basis.DECLARED
                  : requireNonNull(inferred.get(name)).basis(),
              rule,
              key.contains(name),
              version.equals(Optional.of(name)));
      if (key.contains(name) && !schema.isInShardKey(name)) {
        batches.column(i).avoidNulls();
      }
      index.put(name, i);
      Object initial = output.mask() == null ? table.initial(name) : null;
      if (initial != null) {
        initialValues.put(i, initial);
      }
    }
  }

  /**
   * Adds one row, or two for an update whose old row matters. A truncate is left to the caller.
   *
   * @param bytes the size of the event's message
   */
  public void write(ChangeEvent event, int bytes) {
    ChangeOrigin origin = event.origin();
    if (event.kind() == ChangeEvent.Kind.READ) {
      // A snapshot's LSN is no version: a transaction that was open during the snapshot has a
      // lower one, although its changes are newer.
      batches.startRow(
          new ChangeOrigin(
              origin.commitMicros(),
              origin.transaction(),
              metadataVersionColumn.equals(FirnColumns.LSN) ? null : origin.lsn(),
              origin.xmin(),
              true,
              origin.timed()));
    } else if (event.kind() == ChangeEvent.Kind.TOMBSTONE
        && metadataVersionColumn.equals(FirnColumns.ORIGIN_TIME)) {
      // A tombstone has no time to use as its version. Only a batch's first rows can have none.
      batches.flush();
      batches.startRow(null);
    } else {
      batches.startRow(origin);
    }
    boolean partial = event.kind() == ChangeEvent.Kind.PATCH;
    switch (event.kind()) {
      case READ, INSERT -> writeRow(event.after(), ChangeBatch.Operation.INSERT, false, bytes);
      case DELETE, TOMBSTONE ->
          writeRow(event.before(), ChangeBatch.Operation.DELETE, false, bytes);
      case UPDATE, PATCH -> {
        if (!event.before().isEmpty() && (key.isEmpty() || movesKey(event))) {
          writeRow(event.before(), ChangeBatch.Operation.BEFORE, partial && keepsEvents, 0);
        }
        writeRow(event.after(), ChangeBatch.Operation.UPDATE, partial, bytes);
      }
      case TRUNCATE, RESHARD -> throw new IllegalArgumentException(event.kind() + " is no row");
    }
  }

  private boolean movesKey(ChangeEvent event) {
    boolean moves = false;
    for (String name : key) {
      Object old = event.before().get(name);
      if ((old == null && !schema.isInShardKey(name)) || old == Fields.UNCHANGED) {
        return false;
      }
      moves |= !Objects.equals(old, event.after().get(name));
    }
    return moves;
  }

  private void writeRow(Fields row, ChangeBatch.Operation operation, boolean partial, int bytes) {
    boolean allColumns = !operation.removes() || key.isEmpty();
    presentColumns.clear();
    for (int field = 0; field < row.size(); field++) {
      int column = index.find(row, field);
      Object value = row.value(field);
      if (column >= 0) {
        presentColumns.set(column);
      }
      if (column >= 0
          && value != null
          && (allColumns
              || outputs[column].inKey
              || (outputs[column].isVersion && !row.mayBePlaceholder(field)))) {
        writeValue(outputs[column], value, row.type(field));
      }
    }
    if (allColumns
        && !partial
        && !initialValues.isEmpty()
        && presentColumns.cardinality() < outputs.length) {
      initialValues.forEach(
          (column, initial) -> {
            if (!presentColumns.get(column)) {
              writeValue(outputs[column], initial, null);
            }
          });
    }
    for (int column = 0; partial && column < outputs.length; column++) {
      if (!presentColumns.get(column)) {
        outputs[column].column.markUnchanged();
      }
    }
    if (partial) {
      batches.markPartial();
    }
    batches.endRow(operation, bytes);
  }

  private static void writeValue(OutputColumn target, Object value, @Nullable FieldType declared) {
    ColumnWriter column = target.column;
    if (value == Fields.UNCHANGED) {
      column.markUnchanged();
    } else if (value instanceof JsonEdits edits) {
      edits.patches().forEach(column::patch);
    } else if (column.output().masked() || column.output().numberText()) {
      column.writeObject(value);
    } else {
      Object read =
          target.rule.type() == null
              ? value
              : DeclaredTypeReader.read(value, column.output().type(), target.rule.from());
      if (conflictsWithStringColumn(target, read)) {
        column.rescue(read);
      } else if (read instanceof BigDecimal number
          && declared != null
          && declared.type().typeId() == Type.TypeID.DECIMAL) {
        column.writeDecimal(number);
      } else {
        column.writeObject(read);
      }
    }
  }

  /** A string among documents, or the reverse, is rescued: as text they would look alike. */
  private static boolean conflictsWithStringColumn(OutputColumn target, Object value) {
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
