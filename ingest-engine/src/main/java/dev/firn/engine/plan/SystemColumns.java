package dev.firn.engine.plan;

import dev.firn.catalog.table.FirnColumns;
import dev.firn.source.config.TableRule;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.IntSupplier;
import java.util.stream.Stream;
import org.apache.iceberg.Schema;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.types.Types.NestedField;

/** The columns that Firn adds to a table for its rule. They come last, and keep their ids. */
final class SystemColumns {
  private final Schema stored;
  private final Set<Integer> metadataFieldIds;
  private final List<FirnColumns.Column> wanted = new ArrayList<>();

  /** Takes the schema that the table has now. */
  SystemColumns(TableRule rule, Schema stored) {
    this.stored = stored;
    this.metadataFieldIds = FirnColumns.metadataFieldIds(stored);
    if (rule.mergeRules().contains(TableRule.MergeRule.SOFT_DELETES)) {
      wanted.add(new FirnColumns.Column(FirnColumns.DELETED, Types.BooleanType.get()));
    }
    if (rule.writeMode().append()) {
      wanted.addAll(FirnColumns.EVENT_COLUMNS);
    }
    if (hasMetadata(rule, stored)) {
      wanted.addAll(FirnColumns.METADATA_COLUMNS);
    }
  }

  /**
   * Whether the table gets metadata columns. In a shared table, another pipeline may ask for them.
   */
  static boolean hasMetadata(TableRule rule, Schema stored) {
    return rule.writeMode().metadataColumns() || (rule.shared() && FirnColumns.hasMetadata(stored));
  }

  Stream<String> names() {
    return wanted.stream().map(FirnColumns.Column::name);
  }

  Optional<Type> type(String name) {
    return wanted.stream()
        .filter(column -> column.name().equals(name))
        .map(FirnColumns.Column::type)
        .findAny();
  }

  /** Whether a field of the stored schema is Firn's, wanted or not. */
  boolean includes(NestedField field) {
    return field.name().equals(FirnColumns.RESCUED)
        || field.name().equals(FirnColumns.DELETED)
        || metadataFieldIds.contains(field.fieldId());
  }

  List<NestedField> fields(IntSupplier newId) {
    List<NestedField> fields = new ArrayList<>();
    for (FirnColumns.Column column : wanted) {
      NestedField field = stored.asStruct().field(column.name());
      if (field == null || !includes(field)) {
        Type type = column.type();
        field =
            NestedField.optional(
                newId.getAsInt(),
                column.name(),
                type.isListType()
                    ? Types.ListType.ofOptional(newId.getAsInt(), type.asListType().elementType())
                    : type);
      }
      fields.add(field);
    }
    return fields;
  }
}
