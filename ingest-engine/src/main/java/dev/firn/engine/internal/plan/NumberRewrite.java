package dev.firn.engine.internal.plan;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.internal.Bookmark;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.Projection;
import dev.firn.engine.internal.source.SourceColumn;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.feed.internal.NumberText;
import dev.firn.writer.internal.ColumnRewrite;
import dev.firn.writer.internal.Commit;
import dev.firn.writer.internal.MergeWriter;
import dev.firn.writer.internal.StoredCells;
import dev.firn.writer.internal.StoredCells.Cell;
import dev.firn.writer.internal.TableRedefinedException;
import dev.firn.writer.internal.TableShape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Table;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.expressions.Literal;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Gives the lake's rows the types that {@link NumberColumns} has found them to need. It takes
 * nothing from the source: the lake has each number exactly, in its column or as rescued text.
 */
public final class NumberRewrite {
  private static final Logger LOG = LoggerFactory.getLogger(NumberRewrite.class);

  private final LakeTable target;
  private final Table table;
  private final TableDesign design;
  private final NumberColumns numbers;
  private final Map<SourceColumn, NestedField> outgrown = new LinkedHashMap<>();

  /** Takes a design that keeps the table's files. */
  public NumberRewrite(LakeTable target, TableDesign design, TableRule rule) {
    this.target = target;
    this.table = target.table();
    this.design = design;
    this.numbers = new NumberColumns(design.source(), rule, table.properties());
    for (Projection.Output output : numbers.growable(design.projection())) {
      int id = design.shape().schema().columns().get(output.batchColumn()).fieldId();
      NestedField stored = table.schema().asStruct().field(id);
      if (stored != null && !numbers.noted(output.column()).fit(output.type())) {
        outgrown.put(output.column(), stored);
      }
    }
  }

  /** Whether an earlier release may have rounded numbers of a table, and nobody has looked yet. */
  public static boolean isUnchecked(Table table, SourceTable source, TableRule rule) {
    NumberColumns numbers = new NumberColumns(source, rule, Map.of());
    return !table.properties().containsKey(numbers.exactProperty())
        && MergeWriter.rescuedFields(table).stream().anyMatch(id -> mayHaveNumbers(table, id))
        && source.columns().stream().anyMatch(column -> numbers.firstType(column).isPresent());
  }

  /** Reads a table's rescued values, and notes the digits that its columns lack for them. */
  public static void check(
      Table table,
      SourceTable source,
      TableRule rule,
      TableState state,
      BufferAllocator allocator) {
    NumberColumns numbers = new NumberColumns(source, rule, Map.of());
    Set<Integer> rescued = MergeWriter.rescuedFields(table);
    Map<SourceColumn, Digits> lost = new HashMap<>();
    for (SourceColumn column : source.columns()) {
      int id = state.former(source, column).map(TableState.Column::fieldId).orElse(-1);
      NestedField field = table.schema().asStruct().field(id);
      if (field != null
          && rescued.contains(id)
          && mayHaveNumbers(table, id)
          && numbers.firstType(column).isPresent()) {
        StoredCells.forEachRescued(
            table,
            field,
            allocator,
            cell -> lost.merge(column, RescuedNumbers.lostBy(cell, field.type()), Digits::and));
      }
    }
    NumberColumns.note(table, source, lost);
    boolean exact = lost.values().stream().allMatch(Digits.NONE::equals);
    table.updateProperties().set(numbers.exactProperty(), Boolean.toString(exact)).commit();
  }

  /** Whether {@link #check} has found any, and they are not mended yet. */
  public static boolean hasRoundedNumbers(Table table, SourceTable source, TableRule rule) {
    return hasRoundedNumbers(table, new NumberColumns(source, rule, Map.of()));
  }

  private static boolean hasRoundedNumbers(Table table, NumberColumns numbers) {
    return "false".equals(table.properties().get(numbers.exactProperty()));
  }

  /** Why a design cannot be written, if its versions have become text, which has another order. */
  public static Optional<String> refusal(TableDesign design) {
    TableShape.Versioning versioning = design.shape().versioning();
    return versioning != null && NumberText.isIn(versioning.fieldId(), design.shape().properties())
        ? Optional.of(noOrder(design.shape().schema().findField(versioning.fieldId())))
        : Optional.empty();
  }

  /** Why the table has to be rewritten, if it has to. */
  public Optional<String> cause() {
    return Refusals.when(
        !outgrown.isEmpty(),
        "It has to be rewritten, because "
            + outgrown.values().stream()
                .map(
                    field ->
                        "its column %s has numbers that %s cannot hold"
                            .formatted(field.name(), field.type()))
                .collect(Collectors.joining(", and ")));
  }

  /**
   * Commits the table's rows with the new types.
   *
   * @param planned the position from which the plan would follow the table
   * @param pulse runs for each value, and may throw to give up
   */
  public void commit(
      String pipeline, Optional<String> planned, BufferAllocator allocator, Runnable pulse) {
    boolean mayBeRounded = hasRoundedNumbers(table, numbers);
    Map<String, String> properties = new HashMap<>(Map.of(numbers.exactProperty(), "true"));
    Map<Integer, Integer> newIds = new HashMap<>();
    List<ColumnRewrite.Retyped> columns = new ArrayList<>();
    TableShape.Versioning versioning = design.shape().versioning();
    int lastId = ((HasTableOperations) table).operations().current().lastColumnId();
    for (Map.Entry<SourceColumn, NestedField> entry : outgrown.entrySet()) {
      NestedField from = entry.getValue();
      Digits digits = measure(from, numbers.noted(entry.getKey()), allocator, pulse);
      Type type = numbers.typeAfter(from.type(), entry.getKey(), digits);
      int id = ++lastId;
      NestedField to =
          successor(
              from,
              id,
              type.isListType()
                  ? Types.ListType.ofOptional(++lastId, NumberColumns.element(type))
                  : type);
      if (NumberColumns.element(type).typeId() == Type.TypeID.STRING) {
        if (versioning != null && versioning.fieldId() == from.fieldId()) {
          throw new FirnException.NeedsDecision(noOrder(from));
        }
        properties.put(NumberText.property(id), "true");
      }
      properties.put(NumberColumns.property(design.source(), entry.getKey()), digits.toText());
      newIds.put(from.fieldId(), id);
      columns.add(
          new ColumnRewrite.Retyped(
              from, to, cell -> convert(cell, from, to, mayBeRounded, pulse)));
      LOG.info(
          "Rewriting {}.{} as {}, because it has numbers that {} cannot hold.",
          target.name(),
          from.name(),
          type,
          from.type());
    }
    Optional<Bookmark> bookmark = Bookmark.read(table.properties(), pipeline);
    // The new bookmark hides a rollback, so it must not claim the position of the lost snapshots.
    String position =
        bookmark
            .filter(stored -> planned.isEmpty() || Refusals.rollback(stored, target).isEmpty())
            .map(Bookmark::position)
            .or(() -> planned)
            .orElse("");
    String state = TableState.of(table, pipeline).withFieldIds(newIds).toJson();
    try (ColumnRewrite rewrite =
        new ColumnRewrite(table, versioning, columns, pipeline, allocator)) {
      rewrite.commit(new Commit(Commit.Kind.COPY, position, state, Map.of(), properties));
    }
    table.refresh();
  }

  private static NestedField successor(NestedField from, int id, Type type) {
    NestedField.Builder field =
        NestedField.optional(from.name()).withId(id).ofType(type).withDoc(from.doc());
    literal(from.initialDefault(), from.type(), type).ifPresent(field::withInitialDefault);
    literal(from.writeDefault(), from.type(), type).ifPresent(field::withWriteDefault);
    return field.build();
  }

  private static Optional<Literal<?>> literal(@Nullable Object value, Type from, Type to) {
    Cell cell = RescuedNumbers.convert(new Cell(value, null), from, to, false);
    return cell == null || cell.value() == null
        ? Optional.empty()
        : Optional.of(Expressions.lit(cell.value()).to(to));
  }

  private Digits measure(
      NestedField field, Digits noted, BufferAllocator allocator, Runnable pulse) {
    Digits[] all = {noted};
    StoredCells.forEachKeptValue(
        table,
        field,
        allocator,
        value -> {
          pulse.run();
          all[0] = all[0].with(value);
        });
    // A list with one element that did not fit has all of them only in its rescued text.
    if (field.type().isListType()) {
      StoredCells.forEachRescued(
          table,
          field,
          allocator,
          cell -> all[0] = all[0].and(RescuedNumbers.finiteDigits(cell, field.type())));
    }
    return all[0];
  }

  private Cell convert(
      Cell cell, NestedField from, NestedField to, boolean mayBeRounded, Runnable pulse) {
    pulse.run();
    Cell converted = RescuedNumbers.convert(cell, from.type(), to.type(), mayBeRounded);
    if (converted == null) {
      // Another writer has added it since the column was measured.
      throw new TableRedefinedException(target.name());
    }
    return converted;
  }

  /** A field that the schema lacks is one of an unfinished copy. */
  private static boolean mayHaveNumbers(Table table, int fieldId) {
    NestedField field = table.schema().asStruct().field(fieldId);
    return field == null
        ? table.schemas().values().stream().allMatch(old -> old.findField(fieldId) == null)
        : SourceColumn.isNumber(field.type());
  }

  private static String noOrder(NestedField version) {
    return "Its version-column %s has numbers that no decimal holds, and as text 9 comes after 10. First choose another version-column, or declare a type under columns"
        .formatted(version.name());
  }
}
