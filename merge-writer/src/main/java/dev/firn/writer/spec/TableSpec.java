package dev.firn.writer.spec;

import dev.firn.catalog.table.FirnColumns;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.transforms.Transform;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types.NestedField;
import org.jspecify.annotations.Nullable;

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
 * @param versioning what orders the changes to a key, if the log alone does not
 */
public record TableSpec(
    Schema schema,
    List<Integer> key,
    List<Partitioning> partitioning,
    Set<MergeRule> rules,
    Map<String, String> properties,
    @Nullable Versioning versioning) {
  /** The map from column name to the exact text of a value that the column cannot hold. */
  public static final String RESCUED = FirnColumns.RESCUED;

  /** The boolean column that {@link MergeRule#SOFT_DELETES} needs in the schema. */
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

  /** The table property that lists the files which tell in which data files a key may be. */
  public static final String RECORD_INDEX = "firn.record-index";

  /** A partition field: a transform of the column with that id. */
  public record Partitioning(int fieldId, Transform<?, ?> transform) {}

  /** Variations on merging. Each needs a key. */
  public enum MergeRule {
    /** A null keeps the stored value. */
    NULL_KEEPS_VALUE,
    /** A delete keeps the row, and sets {@link #DELETED}. */
    SOFT_DELETES,
    /** What a change lacks of a row that the table does not have is null, with a warning. */
    MISSING_ROWS,
    /**
     * With {@link #MISSING_ROWS}: such a change fails instead, unless it repeats one that is
     * already applied.
     */
    KNOWN_VALUES
  }

  /**
   * A column whose values order the changes to a key, for a log with late and repeated ones.
   *
   * <ul>
   *   <li>A change that is older than the key's row is left out whole. Of two with the same version
   *       the later in the log counts, but a delete beats every upsert of its version.
   *   <li>Null is older than every version. An upsert whose version is absent, or rescued with
   *       nothing in the column, applies in log order; one whose version is absent revives no row.
   *   <li>A delete without a version removes the row that there is, and has that row's version. The
   *       old key of a key change is such a delete, but takes the update's version first.
   *   <li>A delete is remembered for the window, whether or not it found a row. A truncation or a
   *       load forgets them all, since versions may start again.
   * </ul>
   *
   * @param window how long a delete is remembered at least, from when it was merged
   */
  public record Versioning(int fieldId, Duration window) {
    /** The branch of the table that remembers deletes. */
    public static final String BRANCH = "firn-deleted-keys";

    /** Whether a column of this type can hold versions. Strings go by code point. */
    public static boolean canOrder(Type type) {
      return switch (type.typeId()) {
        case INTEGER, LONG, FLOAT, DOUBLE, DECIMAL, DATE, TIMESTAMP, STRING, BINARY -> true;
        default -> false;
      };
    }
  }

  public TableSpec {
    key = List.copyOf(key);
    partitioning = List.copyOf(partitioning);
    rules = Set.copyOf(rules);
    properties = Map.copyOf(properties);
    if (key.isEmpty() && !rules.isEmpty()) {
      throw new IllegalArgumentException(rules + " needs a key");
    }
    if (rules.contains(MergeRule.SOFT_DELETES) && schema.asStruct().field(DELETED) == null) {
      throw new IllegalArgumentException("Soft deletes need the column " + DELETED);
    }
    if (versioning != null) {
      NestedField version = schema.asStruct().field(versioning.fieldId());
      if (version == null
          || !Versioning.canOrder(version.type())
          || key.isEmpty()
          || key.contains(version.fieldId())) {
        throw new IllegalArgumentException(
            "Versions need a key, and beside it a column whose values have an order");
      }
    }
  }

  /** A spec without versions. */
  public TableSpec(
      Schema schema,
      List<Integer> key,
      List<Partitioning> partitioning,
      Set<MergeRule> rules,
      Map<String, String> properties) {
    this(schema, key, partitioning, rules, properties, null);
  }

  /** A table's present columns, partitioning and key. */
  public static TableSpec of(Table table) {
    return of(
        table,
        FirnColumns.isEventLog(table.schema())
            ? List.of()
            : FirnColumns.keyFields(table.schema(), table.properties()).stream()
                .map(NestedField::fieldId)
                .toList());
  }

  /** A table's present columns and partitioning, with a key. */
  public static TableSpec of(Table table, List<Integer> key) {
    Schema schema = table.schema();
    List<NestedField> columns =
        schema.columns().stream().filter(field -> !field.name().equals(RESCUED)).toList();
    List<Partitioning> partitioning =
        table.spec().fields().stream()
            .map(field -> new Partitioning(field.sourceId(), field.transform()))
            .toList();
    return new TableSpec(
        new Schema(columns, schema.identifierFieldIds()), key, partitioning, Set.of(), Map.of());
  }

  /** Whether a table has these columns, this partitioning and these properties already. */
  public boolean isStoredIn(Table table) {
    TableSpec present = of(table, key);
    return present.schema.sameSchema(schema)
        && present.partitioning.toString().equals(partitioning.toString())
        && table.properties().entrySet().containsAll(properties.entrySet());
  }
}
