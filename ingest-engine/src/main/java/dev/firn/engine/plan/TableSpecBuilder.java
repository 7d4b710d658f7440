package dev.firn.engine.plan;

import dev.firn.catalog.table.FirnColumns;
import dev.firn.source.ability.SupportsInferredSchema;
import dev.firn.source.config.KeyRule;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import dev.firn.writer.spec.TableSpec;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.iceberg.Schema;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;

/** Turns a table's rule into what the merge writer needs: partitioning, properties, merge rules. */
final class TableSpecBuilder {
  private final TableRule rule;
  private final Schema schema;
  private final Map<String, NestedField> bySourceName = new HashMap<>();

  /** Takes the table's new schema, and the field in it of each source column that is stored. */
  TableSpecBuilder(TableRule rule, Schema schema, Map<SourceColumn, NestedField> fields) {
    this.rule = rule;
    this.schema = schema;
    fields.forEach((column, field) -> bySourceName.put(column.name(), field));
  }

  TableSpec build(
      SourceTable source, List<NestedField> keyFields, Map<String, String> numberProperties) {
    List<Integer> key = keyFields.stream().map(NestedField::fieldId).toList();
    Map<String, String> properties = new HashMap<>(rule.properties());
    properties.put(LakeTableResolver.SHARED, Boolean.toString(rule.shared()));
    properties.put(LakeTableResolver.DROPPED, "false");
    properties.putAll(numberProperties);
    properties.put(TableSpec.COPY_ON_WRITE, Boolean.toString(rule.writeMode().copyOnWrite()));
    if (key.isEmpty()) {
      properties.put(FirnColumns.KEY_PROPERTY, "");
    }
    Set<TableSpec.MergeRule> rules = new HashSet<>();
    for (TableRule.MergeRule mergeRule : rule.mergeRules()) {
      rules.add(
          switch (mergeRule) {
            case NULL_KEEPS_VALUE -> TableSpec.MergeRule.NULL_KEEPS_VALUE;
            case SOFT_DELETES -> TableSpec.MergeRule.SOFT_DELETES;
          });
    }
    if (source instanceof SupportsInferredSchema inferred && !key.isEmpty()) {
      rules.add(TableSpec.MergeRule.MISSING_ROWS);
      if (inferred.needsKnownValues()) {
        rules.add(TableSpec.MergeRule.KNOWN_VALUES);
      }
    }
    return new TableSpec(schema, key, partitioning(), rules, properties, versioning());
  }

  private List<TableSpec.Partitioning> partitioning() {
    SystemColumns systemColumns = new SystemColumns(rule, schema);
    List<TableSpec.Partitioning> partitioning = new ArrayList<>();
    for (TableRule.PartitionTerm term : rule.partitionBy()) {
      NestedField field = field(term.column(), systemColumns.type(term.column()).isPresent());
      if (field != null) {
        partitioning.add(new TableSpec.Partitioning(field.fieldId(), term.transform()));
      }
    }
    return partitioning;
  }

  private TableSpec.@Nullable Versioning versioning() {
    KeyRule keyRule = rule.writeMode().keyRule();
    String name = keyRule.versionColumn().orElse(null);
    NestedField field = name == null ? null : field(name, rule.writeMode().isOriginColumn(name));
    return field == null ? null : new TableSpec.Versioning(field.fieldId(), keyRule.window());
  }

  private @Nullable NestedField field(String name, boolean isSystemColumn) {
    return isSystemColumn ? schema.asStruct().field(name) : bySourceName.get(name);
  }
}
