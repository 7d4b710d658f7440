package dev.firn.mysql.internal.catalog;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.mysql.internal.types.ColumnDefinition;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.SchemaDiff;
import dev.firn.source.table.TableFingerprint;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;

/**
 * A table's definition at one position, with counters that sum up its schema history. It is stored
 * with that position, so its JSON form is part of Firn's state format.
 *
 * @param generation counts the times that its columns could be matched only by name
 * @param rewrites counts the times that its rows changed without row events
 * @param cause of the last new generation or rewrite
 * @param alterations counts the statements that changed its columns
 * @param cascades what can change its rows through foreign keys
 */
public record MySqlFingerprint(
    int generation,
    int rewrites,
    String cause,
    int alterations,
    int lastColumnId,
    List<Column> columns,
    List<Integer> key,
    List<String> cascades) {
  private static final int FORMAT = 1;

  /**
   * A column. MySQL has no ids for them, so Firn gives those.
   *
   * @param valueChanges counts the times that DDL may have changed its values
   * @param added whether it was added to an existing table, whose rows then got an initial value
   */
  public record Column(
      int id, String name, ColumnDefinition definition, int valueChanges, boolean added) {}

  Optional<Column> column(int id) {
    return columns.stream().filter(column -> column.id == id).findAny();
  }

  MySqlFingerprint rewritten(String why) {
    return new MySqlFingerprint(
        generation, rewrites + 1, why, alterations, lastColumnId, columns, key, cascades);
  }

  boolean lacksCascadesOf(MySqlFingerprint old) {
    return !cascades.containsAll(old.cascades);
  }

  SchemaDiff driftSince(MySqlFingerprint old, boolean loggedCascades) {
    if (equals(old)) {
      return SchemaDiff.NONE;
    }
    if (generation != old.generation || rewrites != old.rewrites) {
      return SchemaDiff.needsRecopy(cause.isEmpty() ? old.cause : cause);
    }
    if (!key.equals(old.key)) {
      return SchemaDiff.needsRecopy("its key has changed");
    }
    if (lacksCascadesOf(old) && !loggedCascades) {
      return SchemaDiff.needsRecopy("a foreign key that is gone may have cascaded into it");
    }
    Set<Integer> doubtful =
        columns.stream()
            .filter(
                column ->
                    column.valueChanges
                        != old.column(column.id).map(Column::valueChanges).orElse(0))
            .map(Column::id)
            .collect(Collectors.toCollection(TreeSet::new));
    // If key values may have changed, the same key may now belong to another row, so all columns
    // are compared.
    boolean all = key.stream().anyMatch(doubtful::contains);
    columns.stream()
        .filter(
            column ->
                all || (!doubtful.isEmpty() && !column.definition.expressionDigest().isEmpty()))
        .forEach(column -> doubtful.add(column.id));
    return new SchemaDiff(Optional.empty(), true, doubtful, Optional.empty());
  }

  TableFingerprint toJson() {
    ObjectNode json =
        JsonTrees.versioned(FORMAT)
            .put("generation", generation)
            .put("rewrites", rewrites)
            .put("cause", cause)
            .put("alterations", alterations)
            .put("last-id", lastColumnId);
    key.forEach(json.putArray("key")::add);
    cascades.forEach(json.putArray("cascades")::add);
    ArrayNode array = json.putArray("columns");
    for (Column c : columns) {
      ColumnDefinition d = c.definition;
      array
          .addArray()
          .add(c.id)
          .add(c.name)
          .add(d.declaredType())
          .add(d.charset())
          .add(d.nullable())
          .add(d.autoIncrement())
          .add(d.expressionDigest())
          .add(c.valueChanges)
          .add(c.added);
    }
    return new TableFingerprint(json.toString());
  }

  static MySqlFingerprint fromJson(TableFingerprint stored) {
    JsonNode json = JsonTrees.versioned(stored.text(), FORMAT, "generation");
    return new MySqlFingerprint(
        json.path("generation").asInt(),
        json.path("rewrites").asInt(),
        json.path("cause").asText(),
        json.path("alterations").asInt(),
        json.path("last-id").asInt(),
        JsonTrees.list(
            json.path("columns"),
            c ->
                new Column(
                    c.path(0).asInt(),
                    c.path(1).asText(),
                    new ColumnDefinition(
                        c.path(2).asText(),
                        c.path(3).asText(),
                        c.path(4).asBoolean(),
                        c.path(5).asBoolean(),
                        c.path(6).asText()),
                    c.path(7).asInt(),
                    c.path(8).asBoolean())),
        JsonTrees.list(json.path("key"), JsonNode::asInt),
        JsonTrees.list(json.path("cascades"), JsonNode::asText));
  }
}
