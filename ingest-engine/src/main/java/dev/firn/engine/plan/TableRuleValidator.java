package dev.firn.engine.plan;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.table.FirnColumns;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.source.ability.SupportsInferredSchema;
import dev.firn.source.ability.SupportsNumberWidening;
import dev.firn.source.config.TableRule;
import dev.firn.source.support.NameSuggestions;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import dev.firn.writer.spec.TableSpec;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.iceberg.Schema;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Checks a rule of the pipeline file against a table that it matches, before anything is changed.
 */
public final class TableRuleValidator {
  private static final Logger LOG = LoggerFactory.getLogger(TableRuleValidator.class);

  private TableRuleValidator() {}

  /** Why the rule cannot be applied to the table, if it cannot. */
  static Optional<String> findMismatch(TableRule rule, SourceTable table) {
    List<String> problems = new ArrayList<>();
    Optional<String> versionColumn = rule.writeMode().keyRule().versionColumn();
    for (SourceColumn column : table.columns()) {
      TableRule.ColumnRule treatment = rule.column(column.name());
      if (treatment.exclude() && table.key().contains(column.id())) {
        problems.add(
            (treatment.held()
                    ? "%s is part of the key, and is held, as it may have hidden values."
                    : "%s is part of the key, so it cannot be excluded. It can be masked.")
                .formatted(column.name()));
      }
      boolean isVersion = versionColumn.equals(Optional.of(column.name()));
      if (isVersion && treatment.hides()) {
        problems.add("its version-column %s is %s.".formatted(column.name(), treatment.describe()));
      }
      if (isVersion
          && (table.key().contains(column.id())
              || !TableSpec.Versioning.canOrder(lakeType(column, treatment)))) {
        problems.add(
            "its version-column %s must be outside the key, and a number, a date, a timestamp or a string."
                .formatted(column.name()));
      }
      String holder = column.name().split("\\.", 2)[0];
      if (table instanceof SupportsInferredSchema inferred
          && inferred.isInShardKey(column)
          && rule.column(holder).hides()
          && !rule.columns().containsKey(column.name())) {
        problems.add(
            "its shard key %s is a column of its own, which would show a part of the hidden %s. Name it under columns, with a mask or with {}."
                .formatted(column.name(), holder));
      }
      if (treatment.type() != null
          && !canConvert(
              SupportsNumberWidening.firstNumberType(table, column).orElse(column.type()),
              treatment.type())) {
        problems.add(
            "%s is %s, which cannot become %s. Any column can become string; integers and decimals can become int, long or a decimal; real can become double."
                .formatted(column.name(), column.declaredType(), treatment.type()));
      }
    }
    if (!table.columns().isEmpty()
        && table.columns().stream().allMatch(column -> rule.column(column.name()).exclude())) {
      problems.add("every column is excluded. Leave the table out instead.");
    }
    if (table.key().isEmpty()
        && (!rule.mergeRules().isEmpty() || rule.shared() || versionColumn.isPresent())) {
      problems.add(
          "it has no key, which merge: non-null, deletes: soft, version-column and shared: true all"
              + " need.");
    }
    if (rule.writeMode().append()) {
      table
          .whyNotCaptured()
          .ifPresent(why -> problems.add("mode: append needs the log, and " + why));
    }
    SystemColumns own = new SystemColumns(rule, new Schema());
    rule.partitionBy()
        .forEach(term -> findPartitionMismatch(rule, term, table, own).ifPresent(problems::add));
    return problems.stream()
        .findFirst()
        .map(
            problem ->
                "%s: the rule does not fit %s: %s".formatted(rule.origin(), table.name(), problem));
  }

  /**
   * A mistyped name under {@code columns} would let a secret through, so it stops a first copy.
   * Later it is more likely a column that has been dropped.
   */
  public static void checkColumnNames(
      TableRule rule, List<SourceTable> matched, boolean firstCopy) {
    for (String message : unknownColumns(rule, matched)) {
      if (firstCopy && !unknownColumnsMayAppear(rule, matched)) {
        throw new FirnException.BadSettings(message);
      }
      LOG.warn(message);
    }
  }

  /** Whether a table hides a column that the file does not name, as after that was renamed. */
  static boolean hidesRenamed(TableRule ofFile, TableRule decided) {
    return decided.hiddenNames().stream()
        .anyMatch(name -> !decided.column(name).held() && !ofFile.column(name).hides());
  }

  /**
   * Whether the rule's unknown column names may still appear, in a source whose columns are
   * inferred. A name that is close to an existing column's counts as a typing mistake instead.
   */
  static boolean unknownColumnsMayAppear(TableRule rule, List<SourceTable> matched) {
    List<String> names = columnNames(matched);
    return matched.stream().anyMatch(SupportsInferredSchema.class::isInstance)
        && rule.columns().keySet().stream()
            .filter(name -> !names.contains(name))
            .noneMatch(
                name ->
                    names.stream()
                        .anyMatch(
                            other ->
                                !rule.columns().containsKey(other)
                                    && NameSuggestions.isNear(name, other)));
  }

  /** A message for each name under {@code columns} that none of the tables has. */
  static List<String> unknownColumns(TableRule rule, List<SourceTable> matched) {
    List<String> names = columnNames(matched);
    return rule.columns().keySet().stream()
        .filter(name -> !names.contains(name))
        .map(
            name ->
                "%s: no table that matches %s has a column %s.%s"
                    .formatted(
                        rule.origin(), rule.match(), name, NameSuggestions.hint(name, names)))
        .toList();
  }

  /** The tables for which this is the first rule that matches. */
  static List<SourceTable> matchedBy(
      TableRule rule, PipelineSettings settings, List<SourceTable> tables) {
    return tables.stream()
        .filter(table -> settings.ruleFor(table.name()).equals(Optional.of(rule)))
        .toList();
  }

  private static List<String> columnNames(List<SourceTable> tables) {
    return tables.stream()
        .flatMap(table -> table.columns().stream())
        .map(SourceColumn::name)
        .toList();
  }

  /** The type that a column has in the lake. A list's elements take an override. */
  static Type lakeType(SourceColumn column, TableRule.ColumnRule treatment) {
    Type wanted = treatment.mask() != null ? Types.StringType.get() : treatment.type();
    if (wanted == null) {
      return column.type();
    }
    return column.type().isListType() && wanted.typeId() != Type.TypeID.STRING
        ? Types.ListType.ofOptional(0, wanted)
        : wanted;
  }

  private static Optional<String> findPartitionMismatch(
      TableRule rule, TableRule.PartitionTerm term, SourceTable table, SystemColumns own) {
    if (own.type(term.column()).isPresent()) {
      boolean fits =
          term.column().equals(FirnColumns.EVENT_TIME)
              && term.transform().canTransform(Types.TimestampType.withZone());
      return fits
          ? findDuplicateTimeUnit(rule, term)
          : Optional.of(
              "of Firn's own columns, partition-by takes only a unit of time of %s."
                  .formatted(FirnColumns.EVENT_TIME));
    }
    SourceColumn column =
        table.columns().stream().filter(c -> c.name().equals(term.column())).findAny().orElse(null);
    if (column == null) {
      return Optional.of(
          "partition-by names %s, which is not a column.%s"
              .formatted(
                  term.column(), NameSuggestions.hint(term.column(), columnNames(List.of(table)))));
    }
    TableRule.ColumnRule treatment = rule.column(column.name());
    Type type = lakeType(column, treatment);
    if (treatment.exclude() || !type.isPrimitiveType() || !term.transform().canTransform(type)) {
      return Optional.of(
          "partition-by cannot take the %s of %s, which is %s."
              .formatted(
                  term.transform(),
                  column.name(),
                  treatment.exclude() ? treatment.describe() : type));
    }
    return findDuplicateTimeUnit(rule, term);
  }

  private static Optional<String> findDuplicateTimeUnit(
      TableRule rule, TableRule.PartitionTerm term) {
    boolean twice =
        rule.partitionBy().stream()
            .anyMatch(
                other ->
                    !other.equals(term)
                        && other.column().equals(term.column())
                        && other.transform().dedupName().equals(term.transform().dedupName()));
    return twice
        ? Optional.of(
            "partition-by has two units of time for " + term.column() + ". Keep the finer.")
        : Optional.empty();
  }

  private static boolean canConvert(Type from, Type to) {
    Type element = NumberColumnTypes.elementType(from);
    Type.TypeID source = element.typeId();
    return element.equals(to)
        || switch (to.typeId()) {
          case STRING -> true;
          case DOUBLE -> source == Type.TypeID.FLOAT || source == Type.TypeID.DOUBLE;
          case INTEGER, LONG, DECIMAL ->
              source == Type.TypeID.INTEGER
                  || source == Type.TypeID.LONG
                  || source == Type.TypeID.DECIMAL;
          default -> false;
        };
  }
}
