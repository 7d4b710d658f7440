package dev.firn.engine.plan;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.table.CommittedPosition;
import dev.firn.catalog.table.FirnColumns;
import dev.firn.catalog.table.FormerColumns;
import dev.firn.source.SourcePosition;
import dev.firn.source.config.TableRule;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.Mask;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableFingerprint;
import dev.firn.writer.MergeWriter;
import dev.firn.writer.spec.CommitInfo;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;

/**
 * What a pipeline stores with a table's position: the source table as of that position, and how it
 * maps to the lake. Its JSON form is part of Firn's state format.
 *
 * @param reason why the table is not simply live
 * @param key the ids of the source's key columns
 */
public record TableState(
    Status status,
    String reason,
    String identity,
    TableFingerprint fingerprint,
    List<Column> columns,
    List<Integer> key) {
  static final TableState UNKNOWN =
      new TableState(Status.COPYING, "", "", TableFingerprint.NONE, List.of(), List.of());

  /** Where a table stands. */
  public enum Status {
    /** Followed through the log. */
    LIVE,
    /** The log cannot follow it, so it is copied whole again and again. */
    COPIED,
    /** Its copy is not complete yet. In a checkpoint also: other work on it is under way. */
    COPYING,
    /**
     * It keeps its last good snapshot until a person decides or, in a checkpoint, its cause goes.
     */
    PARKED,
    /** Gone from the source, and kept in the lake. */
    DROPPED;

    public String label() {
      return name().toLowerCase(Locale.ROOT);
    }

    public static Status of(String label) {
      return valueOf(label.toUpperCase(Locale.ROOT));
    }
  }

  /**
   * A source column and what became of it.
   *
   * @param treatment its rule from the pipeline file, in words
   * @param fieldId its field in the lake, or -1 if it is excluded
   */
  public record Column(SourceColumn source, String treatment, int fieldId) {
    boolean isHeld() {
      return treatment.equals(TableRule.ColumnRule.HELD.describe());
    }
  }

  /** The state that a pipeline has stored in a table; that of a table yet to be copied if none. */
  public static TableState of(Table table, String pipeline) {
    return CommittedPosition.read(table.properties(), pipeline)
        .map(committed -> fromJson(committed.state()))
        .orElse(UNKNOWN);
  }

  /**
   * Commits this state, and no rows. The table's position stays.
   *
   * @param first the position for a table that has none yet
   */
  public void commitTo(MergeWriter writer, SourcePosition first) {
    writer.commit(
        new CommitInfo(CommitInfo.Kind.CHANGES, writer.position().orElse(first.text()), toJson()));
  }

  public TableState with(Status newStatus, String newReason) {
    return new TableState(newStatus, newReason, identity, fingerprint, columns, key);
  }

  public TableState withFingerprint(TableFingerprint newFingerprint) {
    return new TableState(status, reason, identity, newFingerprint, columns, key);
  }

  /** This state once some fields have been replaced, given the new ids by the old. */
  TableState withFieldIds(Map<Integer, Integer> newIds) {
    List<Column> moved =
        columns.stream()
            .map(
                old ->
                    new Column(
                        old.source, old.treatment, newIds.getOrDefault(old.fieldId, old.fieldId)))
            .toList();
    return new TableState(status, reason, identity, fingerprint, moved, key);
  }

  /** This state without its held columns, so that one which the file now names counts as new. */
  TableState withoutHeldColumns() {
    return new TableState(
        status,
        reason,
        identity,
        fingerprint,
        columns.stream().filter(column -> !column.isHeld()).toList(),
        key);
  }

  /** Whether the table has ever been copied whole. */
  public boolean hasContent() {
    return !identity.isEmpty();
  }

  /** Whether the source table has columns that this state knows nothing of. */
  public boolean lacksColumnsOf(SourceTable table) {
    return !identity.equals(table.identity())
        || table.columns().stream()
            .anyMatch(
                column ->
                    formerColumn(table, column)
                        .filter(old -> old.source.name().equals(column.name()))
                        .isEmpty());
  }

  /**
   * What a column was before: by its id, or by its name if another table has taken this one's
   * place.
   */
  Optional<Column> formerColumn(SourceTable table, SourceColumn column) {
    boolean sameTable = identity.equals(table.identity());
    return columns.stream()
        .filter(
            old ->
                sameTable
                    ? old.source.id() == column.id()
                    : old.source.name().equals(column.name()))
        .findAny();
  }

  /** Whether the lake has values of a column that the rule now excludes or masks. */
  boolean storesHiddenValues(SourceTable table, TableRule rule, Schema stored) {
    // A table of events still has the columns that its source has dropped.
    boolean inHistory =
        FirnColumns.isEventLog(stored)
            && hasOtherExcludedField(stored, presentFieldIds(table), rule);
    return inHistory
        || newlyHiddenColumns(table, rule).stream()
            .anyMatch(column -> !isRekeyed(column, table, rule));
  }

  /**
   * Whether the lake once stored a column that the source has dropped, under a name that the rule
   * excludes. Old files keep its values. A purge also removes the earlier schemas, so it ends this.
   */
  boolean storedDroppedHiddenColumn(SourceTable table, TableRule rule, Table lakeTable) {
    Set<Integer> present = presentFieldIds(table);
    return FormerColumns.allSchemas(lakeTable)
        .anyMatch(schema -> hasOtherExcludedField(schema, present, rule));
  }

  private Set<Integer> presentFieldIds(SourceTable table) {
    return table.columns().stream()
        .flatMap(column -> formerColumn(table, column).stream())
        .map(Column::fieldId)
        .collect(Collectors.toSet());
  }

  private static boolean hasOtherExcludedField(
      Schema schema, Set<Integer> present, TableRule rule) {
    return schema.columns().stream()
        .anyMatch(
            field ->
                !present.contains(field.fieldId())
                    && rule.column(field.name()).equals(TableRule.ColumnRule.EXCLUDED));
  }

  /** The stored columns that the rule now excludes, or masks in another way than the lake has. */
  List<SourceColumn> newlyHiddenColumns(SourceTable table, TableRule rule) {
    List<SourceColumn> changed = new ArrayList<>();
    for (SourceColumn column : table.columns()) {
      TableRule.ColumnRule now = rule.column(column.name());
      if (now.hides()
          && formerColumn(table, column)
              .filter(old -> old.fieldId >= 0 && !old.treatment.equals(now.describe()))
              .isPresent()) {
        changed.add(column);
      }
    }
    return changed;
  }

  /**
   * Whether only the mask's key has changed. The old masks reveal nothing, so they need no purge.
   */
  private boolean isRekeyed(SourceColumn column, SourceTable table, TableRule rule) {
    return Mask.isKeyed(rule.column(column.name()).describe())
        && formerColumn(table, column).filter(old -> Mask.isKeyed(old.treatment)).isPresent();
  }

  public String toJson() {
    ObjectNode json =
        JsonTrees.object()
            .put("status", status.label())
            .put("reason", reason)
            .put("identity", identity);
    key.forEach(json.putArray("key")::add);
    ArrayNode array = json.putArray("columns");
    for (Column column : columns) {
      SourceColumn source = column.source;
      array
          .addArray()
          .add(source.id())
          .add(source.name())
          .add(source.declaredType())
          .add(source.type().toString())
          .add(source.nullable())
          .add(source.hasDefault())
          .add(column.treatment)
          .add(column.fieldId);
    }
    return json.put("fingerprint", fingerprint.text()).toString();
  }

  public static TableState fromJson(String text) {
    JsonNode json = JsonTrees.parse(text);
    return new TableState(
        Status.of(json.path("status").asText()),
        json.path("reason").asText(),
        json.path("identity").asText(),
        new TableFingerprint(json.path("fingerprint").asText()),
        JsonTrees.list(json.path("columns"), TableState::column),
        JsonTrees.list(json.path("key"), JsonNode::asInt));
  }

  private static Column column(JsonNode json) {

    return new Column(
        new SourceColumn(
            json.path(0).asInt(),
            json.path(1).asText(),
            json.path(2).asText(),
            SourceColumn.parseType(json.path(3).asText()),
            json.path(4).asBoolean(),
            json.path(5).asBoolean()),
        json.path(6).asText(),
        json.path(7).asInt());
  }
}
