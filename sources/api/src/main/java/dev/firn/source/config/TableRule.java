package dev.firn.source.config;

import dev.firn.source.table.Mask;
import dev.firn.source.table.TableName;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.transforms.Transform;
import org.apache.iceberg.types.Type;
import org.jspecify.annotations.Nullable;

/**
 * An entry of {@code tables}.
 *
 * @param match a glob on {@code schema.table}
 * @param to the lake's name for the table, if it is not to follow from the source's
 * @param includesNewColumns whether a new column is stored although the table hides another
 * @param shared whether other pipelines write to the table too
 * @param origin the file and line of the entry, for messages
 */
public record TableRule(
    String match,
    @Nullable TableIdentifier to,
    List<PartitionTerm> partitionBy,
    Map<String, ColumnRule> columns,
    boolean includesNewColumns,
    WriteMode writeMode,
    Set<MergeRule> mergeRules,
    boolean shared,
    SchemaCompatibility compatibility,
    Map<String, String> properties,
    String origin) {

  /** The column of a field whose name is empty or only spaces, which no engine can read. */
  public static final String BLANK_COLUMN = "_blank";

  /** How a change meets the row that the lake has. */
  public enum MergeRule {
    /** A null keeps the stored value. */
    NULL_KEEPS_VALUE,
    /** A delete keeps the row, and marks it as deleted. */
    SOFT_DELETES
  }

  /** A transform of a source column. */
  public record PartitionTerm(String column, Transform<?, ?> transform) {}

  /**
   * What happens to a column on its way to the lake.
   *
   * @param from how events without a schema encode a value of the type; empty if as its text
   */
  public record ColumnRule(
      boolean exclude, boolean held, @Nullable Mask mask, @Nullable Type type, String from) {
    public static final ColumnRule AS_IT_IS = new ColumnRule(false, false, null, null, "");
    public static final ColumnRule EXCLUDED = new ColumnRule(true, false, null, null, "");

    /**
     * Left out until the pipeline file names the column. Only the engine gives a column this rule.
     */
    public static final ColumnRule HELD = new ColumnRule(true, true, null, null, "");

    public static ColumnRule masked(Mask mask) {
      return new ColumnRule(false, false, mask, null, "");
    }

    public static ColumnRule typed(Type type, String from) {
      return new ColumnRule(false, false, null, type, from);
    }

    public boolean hides() {
      return exclude || mask != null;
    }

    /** The rule in words, stored with the table so that a change is noticed. */
    public String describe() {
      if (exclude) {
        return held ? "held" : "excluded";
      }
      if (mask != null) {
        return mask.describe();
      }
      return type == null
          ? "as it is"
          : "of type " + type + (from.isEmpty() ? "" : " from " + from);
    }
  }

  /** A rule that takes its tables as they are. */
  public static TableRule plain(
      String match,
      @Nullable TableIdentifier to,
      SchemaCompatibility compatibility,
      String origin) {
    return new TableRule(
        match,
        to,
        List.of(),
        Map.of(),
        false,
        WriteMode.PLAIN,
        Set.of(),
        false,
        compatibility,
        Map.of(),
        origin);
  }

  public boolean matches(TableName table) {
    return matches(0, table.toString(), 0, false);
  }

  public boolean hasWildcard() {
    return match.contains("*") || match.contains("?");
  }

  /** Whether it matches every name that another rule does. */
  public boolean matchesAllOf(TableRule other) {
    return matches(0, other.match, 0, true);
  }

  /** The names of the columns that it excludes or masks. */
  public List<String> hiddenNames() {
    return columns.keySet().stream().filter(name -> column(name).hides()).toList();
  }

  /** Whether it takes every remaining table as it is. Matching no table is then no mistake. */
  public boolean isCatchAll() {
    return match.equals("*") && columns.isEmpty();
  }

  /** A field with a blank name is also hidden by the name under which the user sees it. */
  public ColumnRule column(String name) {
    if (name.isBlank() && !columns.containsKey(name)) {
      ColumnRule inLake = column(BLANK_COLUMN);
      return inLake.hides() && !inLake.held() ? inLake : ColumnRule.AS_IT_IS;
    }
    return columns.getOrDefault(name, ColumnRule.AS_IT_IS);
  }

  public TableRule withColumns(Map<String, ColumnRule> newColumns) {
    return with(newColumns, origin);
  }

  public TableRule withoutOrigin() {
    return with(columns, "");
  }

  private TableRule with(Map<String, ColumnRule> newColumns, String newOrigin) {
    return new TableRule(
        match,
        to,
        partitionBy,
        newColumns,
        includesNewColumns,
        writeMode,
        mergeRules,
        shared,
        compatibility,
        properties,
        newOrigin);
  }

  private boolean matches(int at, String name, int nameAt, boolean nameIsGlob) {
    if (at == match.length()) {
      return nameAt == name.length();
    }
    char wanted = match.charAt(at);
    if (wanted == '*') {
      return IntStream.rangeClosed(nameAt, name.length())
          .anyMatch(rest -> matches(at + 1, name, rest, nameIsGlob));
    }
    return nameAt < name.length()
        && (wanted == '?'
            ? !(nameIsGlob && name.charAt(nameAt) == '*')
            : wanted == name.charAt(nameAt))
        && matches(at + 1, name, nameAt + 1, nameIsGlob);
  }
}
