package dev.firn.engine.plan;

import static java.util.Objects.requireNonNull;

import dev.firn.source.config.TableRule;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.avro.JsonProperties;
import org.apache.avro.Schema;
import org.apache.avro.SchemaCompatibility;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.jspecify.annotations.Nullable;

/**
 * Checks a schema change with Avro's compatibility checker, a column at a time so that a refusal
 * can name the column.
 *
 * <p>A nullable column is a union with null that defaults to null, a column with a default has one,
 * and a renamed column has its old name as an alias. The checker ignores logical types, so those
 * are given named types that only resolve to themselves; a decimal is an enum with a symbol per
 * digit, which a wider decimal of the same scale can read.
 */
final class AvroCompatibilityChecker {
  private AvroCompatibilityChecker() {}

  /** The first change that the mode refuses, with the old and the new column and the rule. */
  static Optional<String> findViolation(TableState old, SourceTable table, TableRule rule) {
    dev.firn.source.config.SchemaCompatibility mode = rule.compatibility();
    if (mode == dev.firn.source.config.SchemaCompatibility.NONE) {
      return Optional.empty();
    }
    List<String> violations = new ArrayList<>();
    Set<TableState.Column> dropped = new LinkedHashSet<>(old.columns());
    for (SourceColumn column : table.columns()) {
      TableState.Column former = old.formerColumn(table, column).orElse(null);
      dropped.remove(former);
      if (!rule.column(column.name()).exclude() && (former == null || !former.isHeld())) {
        checkColumn(former == null ? null : former.source(), column, rule)
            .ifPresent(violations::add);
      }
    }
    dropped.stream()
        .filter(column -> column.fieldId() >= 0)
        .forEach(column -> checkColumn(column.source(), null, rule).ifPresent(violations::add));
    return violations.stream().findFirst();
  }

  static Optional<String> checkColumn(
      @Nullable SourceColumn before, @Nullable SourceColumn after, TableRule rule) {
    if (Objects.equals(before, after)) {
      return Optional.empty();
    }
    TableRule.ColumnRule treatment =
        rule.column(requireNonNull(after != null ? after : before).name());
    boolean renamed = before != null && after != null && !before.name().equals(after.name());
    Schema old = record(before, treatment, false);
    Schema next = record(after, treatment, renamed);
    dev.firn.source.config.SchemaCompatibility mode = rule.compatibility();
    Optional<String> backward =
        mode == dev.firn.source.config.SchemaCompatibility.FORWARD
            ? Optional.empty()
            : findIncompatibility(next, old)
                .map(why -> "a reader with the new schema cannot read old rows: " + why);
    Optional<String> forward =
        mode == dev.firn.source.config.SchemaCompatibility.BACKWARD
            ? Optional.empty()
            : findIncompatibility(old, next)
                .map(why -> "a reader with the old schema cannot read new rows: " + why);
    return backward
        .or(() -> forward)
        .map(
            why ->
                "compatibility: %s refuses the change from %s to %s. By Avro's rules, %s"
                    .formatted(
                        mode.name().toLowerCase(Locale.ROOT),
                        describe(before),
                        describe(after),
                        why));
  }

  private static Optional<String> findIncompatibility(Schema reader, Schema writer) {
    return SchemaCompatibility.checkReaderWriterCompatibility(reader, writer)
        .getResult()
        .getIncompatibilities()
        .stream()
        .findFirst()
        .map(
            incompatibility ->
                switch (incompatibility.getType()) {
                  case READER_FIELD_MISSING_DEFAULT_VALUE ->
                      "they lack a column that it needs and has no default for";
                  case MISSING_ENUM_SYMBOLS -> "they have more digits";
                  default ->
                      incompatibility.getWriterFragment().getType() == Schema.Type.NULL
                          ? "they may hold nulls"
                          : "their type does not promote to its";
                });
  }

  private static Schema record(
      @Nullable SourceColumn column, TableRule.ColumnRule treatment, boolean renamed) {
    List<Schema.Field> fields = new ArrayList<>();
    if (column != null) {
      Schema type = type(TableRuleValidator.lakeType(column, treatment));
      String name = renamed ? "renamed" : "column";
      Schema.Field field =
          column.nullable()
              ? new Schema.Field(
                  name,
                  Schema.createUnion(Schema.create(Schema.Type.NULL), type),
                  null,
                  JsonProperties.NULL_VALUE)
              : new Schema.Field(name, type, null, column.hasDefault() ? anyValue(type) : null);
      if (renamed) {
        field.addAlias("column");
      }
      fields.add(field);
    }
    return Schema.createRecord("row", null, null, false, fields);
  }

  private static Schema type(Type type) {
    return switch (type.typeId()) {
      case BOOLEAN -> Schema.create(Schema.Type.BOOLEAN);
      case INTEGER -> Schema.create(Schema.Type.INT);
      case LONG -> Schema.create(Schema.Type.LONG);
      case FLOAT -> Schema.create(Schema.Type.FLOAT);
      case DOUBLE -> Schema.create(Schema.Type.DOUBLE);
      case STRING -> Schema.create(Schema.Type.STRING);
      case BINARY -> Schema.create(Schema.Type.BYTES);
      case LIST -> Schema.createArray(type(type.asListType().elementType()));
      case DECIMAL -> {
        Types.DecimalType decimal = (Types.DecimalType) type;
        List<String> digits =
            IntStream.range(0, decimal.precision()).mapToObj(digit -> "digit" + digit).toList();
        yield Schema.createEnum("decimal_of_scale_" + decimal.scale(), null, null, digits);
      }
      default -> Schema.createEnum(type.toString(), null, null, List.of("digit0"));
    };
  }

  /** The checker only asks whether there is a default. */
  private static Object anyValue(Schema type) {
    return switch (type.getType()) {
      case BOOLEAN -> false;
      case INT, LONG -> 0;
      case FLOAT, DOUBLE -> 0.0;
      case ARRAY -> List.of();
      default -> "digit0";
    };
  }

  private static String describe(@Nullable SourceColumn column) {
    return column == null
        ? "no such column"
        : "\"%s %s%s\""
            .formatted(column.name(), column.declaredType(), column.nullable() ? "" : " NOT NULL");
  }
}
