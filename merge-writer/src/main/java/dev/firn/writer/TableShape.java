package dev.firn.writer;

import dev.firn.feed.internal.FirnColumns;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.transforms.Transform;
import org.apache.iceberg.types.Types.NestedField;

/**
 * What a table is to look like from a writer's first commit on, and how changes merge into it.
 *
 * <p>The writer fills in the metadata columns of a schema that has them. One with the columns of
 * events is a log: each change is appended, and none is merged.
 *
 * @param schema the columns, without {@link #RESCUED}, which the writer adds when first needed
 * @param key the ids of the key's fields, most significant first; none makes the table a multiset
 * @param partitioning the partition fields
 * @param rules how changes differ from replacing and removing rows
 * @param properties table properties to set
 */
public record TableShape(
    Schema schema,
    List<Integer> key,
    List<Partitioning> partitioning,
    Set<Rule> rules,
    Map<String, String> properties) {
  /** The map from column name to the exact text of a value that the column cannot hold. */
  public static final String RESCUED = FirnColumns.RESCUED;

  /** The boolean column that {@link Rule#SOFT_DELETES} needs in the schema. */
  public static final String DELETED = FirnColumns.DELETED;

  /**
   * The table property that, if true, has each commit rewrite files instead of adding delete files.
   */
  public static final String COPY_ON_WRITE = "firn.copy-on-write";

  /**
   * The table property that is set while files up to the sequence number in it may have values that
   * are now to be hidden.
   */
  public static final String PURGE_PENDING = "firn.purge-pending";

  /** A partition field: a transform of the column with that id. */
  public record Partitioning(int fieldId, Transform<?, ?> transform) {}

  /** Variations on merging. Each needs a key. */
  public enum Rule {
    /** A null keeps the stored value. */
    NULL_KEEPS_VALUE,
    /** A delete keeps the row, and sets {@link #DELETED}. */
    SOFT_DELETES
  }

  public TableShape {
    key = List.copyOf(key);
    partitioning = List.copyOf(partitioning);
    rules = Set.copyOf(rules);
    properties = Map.copyOf(properties);
    if (key.isEmpty() && !rules.isEmpty()) {
      throw new IllegalArgumentException(rules + " needs a key");
    }
    if (rules.contains(Rule.SOFT_DELETES) && schema.asStruct().field(DELETED) == null) {
      throw new IllegalArgumentException("Soft deletes need the column " + DELETED);
    }
  }

  /** A table's present columns, partitioning and key. */
  public static TableShape of(Table table) {
    return of(
        table,
        FirnColumns.isEventLog(table.schema())
            ? List.of()
            : FirnColumns.key(table.schema(), table.properties()).stream()
                .map(NestedField::fieldId)
                .toList());
  }

  /** A table's present columns and partitioning, with a key. */
  public static TableShape of(Table table, List<Integer> key) {
    Schema schema = table.schema();
    return new TableShape(
        new Schema(
            schema.columns().stream().filter(field -> !field.name().equals(RESCUED)).toList(),
            schema.identifierFieldIds()),
        key,
        table.spec().fields().stream()
            .map(field -> new Partitioning(field.sourceId(), field.transform()))
            .toList(),
        Set.of(),
        Map.of());
  }

  /** Whether a table has these columns, this partitioning and these properties already. */
  public boolean isStoredIn(Table table) {
    TableShape present = of(table, key);
    return present.schema.sameSchema(schema)
        && present.partitioning.toString().equals(partitioning.toString())
        && table.properties().entrySet().containsAll(properties.entrySet());
  }
}
