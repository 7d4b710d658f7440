package dev.firn.engine.hiding;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.engine.plan.TableState;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.apache.iceberg.Table;

/**
 * What was decided for each column of a source table. Its JSON form is a property of the lake's
 * table, and part of Firn's state format. It is stored before any row is read under it, whereas
 * {@link TableState} is stored with the rows, which a long copy or a parked table puts off.
 *
 * @param identities those of the table's lineage
 * @param names the table's own, its former ones and those of the tables that it came from. The
 *     rules for all of them apply.
 */
record TableDecisions(
    String identity, Set<String> identities, List<TableName> names, List<ColumnDecision> columns) {
  private static final int FORMAT = 1;

  static String property(String pipeline) {
    return "firn.pipeline." + pipeline + ".hidden-columns";
  }

  static Optional<TableDecisions> read(Table table, String pipeline) {
    return Optional.ofNullable(table.properties().get(property(pipeline)))
        .map(TableDecisions::fromJson);
  }

  /** What the state of a table shows, if it has no decisions of its own. */
  static TableDecisions of(TableName name, TableState state) {
    return new TableDecisions(
        state.identity(),
        Set.of(state.identity()),
        List.of(name),
        state.columns().stream()
            .map(
                column ->
                    ColumnDecision.of(
                        column.source(), ColumnTreatment.ofDescription(column.treatment())))
            .toList());
  }

  /**
   * These decisions, without hiding the columns that the lake's rows still show. Until a copy has
   * applied a new hiding entry, taking that out of the file undoes it.
   */
  TableDecisions limitedTo(TableDecisions applied) {
    List<ColumnDecision> kept = new ArrayList<>();
    for (ColumnDecision column : columns) {
      boolean shown =
          identity.equals(applied.identity)
              && !column.treatment().isHeld()
              && applied.withId(column.id()).filter(old -> !old.withholds()).isPresent();
      kept.add(shown ? column.asStored() : column);
    }
    return new TableDecisions(identity, identities, names, kept);
  }

  Optional<ColumnDecision> named(String name) {
    return columns.stream().filter(column -> column.name().equals(name)).findAny();
  }

  Optional<ColumnDecision> withId(int id) {
    return columns.stream().filter(column -> column.id() == id).findAny();
  }

  boolean withholds() {
    return columns.stream().anyMatch(ColumnDecision::withholds);
  }

  List<HeldColumn> held() {
    return columns.stream()
        .filter(column -> column.treatment().isHeld())
        .map(column -> new HeldColumn(column.name(), column.treatment().whyHeld()))
        .toList();
  }

  /** Whether a table has at least half of these columns by name, as a copy of this one would. */
  boolean resembles(List<SourceColumn> others) {
    return 2 * others.stream().filter(other -> named(other.name()).isPresent()).count()
        >= columns.size();
  }

  String toJson() {
    ObjectNode json = JsonTrees.versioned(FORMAT).put("identity", identity);
    identities.stream().sorted().forEach(json.putArray("identities")::add);
    ArrayNode nameArray = json.putArray("names");
    names.forEach(name -> nameArray.addArray().add(name.schema()).add(name.table()));
    ArrayNode columnArray = json.putArray("columns");
    for (ColumnDecision column : columns) {
      ArrayNode entry = columnArray.addArray().add(column.id()).add(column.name());
      if (column.withholds()) {
        entry.add(column.treatment().name()).add(column.ruledName()).add(column.ruleMatch());
      }
    }
    return json.toString();
  }

  private static TableDecisions fromJson(String text) {
    JsonNode json = JsonTrees.versioned(text, FORMAT, "identities");
    return new TableDecisions(
        json.path("identity").asText(),
        Set.copyOf(JsonTrees.list(json.path("identities"), JsonNode::asText)),
        JsonTrees.list(
            json.path("names"),
            name -> new TableName(name.path(0).asText(), name.path(1).asText())),
        JsonTrees.list(
            json.path("columns"),
            column ->
                new ColumnDecision(
                    column.path(0).asInt(),
                    column.path(1).asText(),
                    ColumnTreatment.valueOf(column.path(2).asText(ColumnTreatment.STORED.name())),
                    column.path(3).asText(column.path(1).asText()),
                    column.path(4).asText())));
  }
}
