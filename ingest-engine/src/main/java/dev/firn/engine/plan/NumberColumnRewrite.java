package dev.firn.engine.plan;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.FormerColumns;
import dev.firn.columnar.text.NumberText;
import dev.firn.source.SourcePosition;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.Projection;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.maintenance.ColumnRewrite;
import dev.firn.writer.spec.CommitInfo;
import dev.firn.writer.spec.TableRedefinedException;
import dev.firn.writer.spec.TableSpec;
import dev.firn.writer.table.StoredColumnReader;
import dev.firn.writer.table.StoredColumnReader.Cell;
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
 * Gives the lake's rows the types that {@link NumberColumnTypes} has found them to need. It takes
 * nothing from the source: the lake has each number exactly, in its column or as rescued text.
 */
public final class NumberColumnRewrite {
  private static final Logger LOG = LoggerFactory.getLogger(NumberColumnRewrite.class);

  private final LakeTable target;
  private final Table table;
  private final TableMapping mapping;
  private final NumberColumnTypes numbers;
  private final Map<SourceColumn, NestedField> outgrown = new LinkedHashMap<>();

  /** Takes a mapping that keeps the table's files. */
  public NumberColumnRewrite(LakeTable target, TableMapping mapping, TableRule rule) {
    this.target = target;
    this.table = target.table();
    this.mapping = mapping;
    this.numbers = new NumberColumnTypes(mapping.source(), rule, table.properties());
    for (Projection.Output output : numbers.widenableOutputs(mapping.projection())) {
      int id = mapping.fieldId(output);
      NestedField stored = table.schema().asStruct().field(id);
      if (stored != null && !numbers.storedDigits(output.column()).fitsIn(output.type())) {
        outgrown.put(output.column(), stored);
      }
    }
  }

  /** Whether an earlier release may have rounded numbers of a table, and nobody has looked yet. */
  public static boolean needsRoundingCheck(Table table, SourceTable source, TableRule rule) {
    NumberColumnTypes numbers = new NumberColumnTypes(source, rule, Map.of());
    return !table.properties().containsKey(numbers.exactProperty())
        && MergeWriter.rescuedFields(table).stream().anyMatch(id -> mayHaveNumbers(table, id))
        && source.columns().stream().anyMatch(column -> numbers.firstType(column).isPresent());
  }

  /** Reads a table's rescued values, and stores the digits that its columns lack for them. */
  public static void checkForRounding(
      Table table,
      SourceTable source,
      TableRule rule,
      TableState state,
      BufferAllocator allocator) {
    NumberColumnTypes numbers = new NumberColumnTypes(source, rule, Map.of());
    Set<Integer> rescued = MergeWriter.rescuedFields(table);
    Map<SourceColumn, RequiredDigits> lost = new HashMap<>();
    for (SourceColumn column : source.columns()) {
      int id = state.formerColumn(source, column).map(TableState.Column::fieldId).orElse(-1);
      NestedField field = table.schema().asStruct().field(id);
      if (field != null
          && rescued.contains(id)
          && mayHaveNumbers(table, id)
          && numbers.firstType(column).isPresent()) {
        StoredColumnReader.forEachRescued(
            table,
            field,
            allocator,
            cell ->
                lost.merge(
                    column,
                    RescuedNumbers.digitsLostIn(cell, field.type()),
                    RequiredDigits::union));
      }
    }
    NumberColumnTypes.storeDigits(table, source, lost);
    boolean exact = lost.values().stream().allMatch(RequiredDigits.NONE::equals);
    table.updateProperties().set(numbers.exactProperty(), Boolean.toString(exact)).commit();
  }

  /** Whether {@link #checkForRounding} has found rounded numbers that are not restored yet. */
  public static boolean hasRoundedNumbers(Table table, SourceTable source, TableRule rule) {
    return hasRoundedNumbers(table, new NumberColumnTypes(source, rule, Map.of()));
  }

  private static boolean hasRoundedNumbers(Table table, NumberColumnTypes numbers) {
    return "false".equals(table.properties().get(numbers.exactProperty()));
  }

  /**
   * Why a mapping cannot be written: its version column has become text, which sorts differently.
   */
  public static Optional<String> refusal(TableMapping mapping) {
    TableSpec.Versioning versioning = mapping.spec().versioning();
    return versioning != null
            && NumberText.isUsedBy(versioning.fieldId(), mapping.spec().properties())
        ? Optional.of(
            unorderedVersionMessage(mapping.spec().schema().findField(versioning.fieldId())))
        : Optional.empty();
  }

  /** Why the table has to be rewritten, if it has to. */
  public Optional<String> cause() {
    return SchemaChangeValidator.when(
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
   * @param checkCancelled runs for each value, and may throw to give up
   */
  public void commit(
      Optional<SourcePosition> planned, BufferAllocator allocator, Runnable checkCancelled) {
    boolean mayBeRounded = hasRoundedNumbers(table, numbers);
    Map<String, String> properties = new HashMap<>(Map.of(numbers.exactProperty(), "true"));
    Map<Integer, Integer> newIds = new HashMap<>();
    List<ColumnRewrite.RetypedColumn> columns = new ArrayList<>();
    TableSpec.Versioning versioning = mapping.spec().versioning();
    int lastId = ((HasTableOperations) table).operations().current().lastColumnId();
    for (Map.Entry<SourceColumn, NestedField> entry : outgrown.entrySet()) {
      NestedField from = entry.getValue();
      RequiredDigits digits =
          measure(from, numbers.storedDigits(entry.getKey()), allocator, checkCancelled);
      Type type = numbers.widen(from.type(), entry.getKey(), digits);
      int id = ++lastId;
      NestedField to =
          widenedField(
              from,
              id,
              type.isListType()
                  ? Types.ListType.ofOptional(++lastId, NumberColumnTypes.elementType(type))
                  : type);
      if (NumberColumnTypes.elementType(type).typeId() == Type.TypeID.STRING) {
        if (versioning != null && versioning.fieldId() == from.fieldId()) {
          throw new FirnException.NeedsDecision(unorderedVersionMessage(from));
        }
        properties.put(NumberText.property(id), "true");
      }
      properties.put(
          NumberColumnTypes.digitsProperty(mapping.source(), entry.getKey()), digits.toText());
      newIds.put(from.fieldId(), id);
      columns.add(
          new ColumnRewrite.RetypedColumn(
              from, to, cell -> convert(cell, from, to, mayBeRounded, checkCancelled)));
      LOG.info(
          "Rewriting {}.{} as {}, because it has numbers that {} cannot hold.",
          target.name(),
          from.name(),
          type,
          from.type());
    }
    // After this commit a rollback can no longer be detected, so it must not claim the position of
    // the snapshots that were rolled back.
    Optional<SourcePosition> position =
        planned.isPresent() && target.isRolledBack()
            ? planned
            : target.position().or(() -> planned);
    String state = target.state().withFieldIds(newIds).toJson();
    try (ColumnRewrite rewrite =
        new ColumnRewrite(table, versioning, columns, target.pipeline(), allocator)) {
      rewrite.commit(
          new CommitInfo(
              CommitInfo.Kind.COPY,
              position.orElse(SourcePosition.NONE).text(),
              state,
              Map.of(),
              properties));
    }
    table.refresh();
  }

  private static NestedField widenedField(NestedField from, int id, Type type) {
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

  private RequiredDigits measure(
      NestedField field, RequiredDigits noted, BufferAllocator allocator, Runnable checkCancelled) {
    RequiredDigits[] all = {noted};
    StoredColumnReader.forEachRetainedValue(
        table,
        field,
        allocator,
        value -> {
          checkCancelled.run();
          all[0] = all[0].with(value);
        });
    // A list with one element that did not fit has all of them only in its rescued text.
    if (field.type().isListType()) {
      StoredColumnReader.forEachRescued(
          table,
          field,
          allocator,
          cell -> all[0] = all[0].union(RescuedNumbers.finiteDigits(cell, field.type())));
    }
    return all[0];
  }

  private Cell convert(
      Cell cell, NestedField from, NestedField to, boolean mayBeRounded, Runnable checkCancelled) {
    checkCancelled.run();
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
        ? FormerColumns.allSchemas(table).allMatch(old -> old.findField(fieldId) == null)
        : SourceColumn.isNumber(field.type());
  }

  private static String unorderedVersionMessage(NestedField version) {
    return "Its version-column %s has numbers that no decimal holds, and as text 9 comes after 10. First choose another version-column, or declare a type under columns"
        .formatted(version.name());
  }
}
