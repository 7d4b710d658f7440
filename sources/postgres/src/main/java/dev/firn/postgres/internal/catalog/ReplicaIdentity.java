package dev.firn.postgres.internal.catalog;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.source.support.JsonTrees;
import dev.firn.source.table.CaptureObstacle;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;

/**
 * How the log identifies a table's rows. Publishing a table where it cannot would make the
 * application's own updates and deletes fail, so this also decides whether Firn may publish it.
 *
 * @param key the key's column numbers, or none if rows are identified by all their values
 * @param constraintOid the constraint or index behind the key
 * @param problem why the table cannot be followed, with the fix
 */
record ReplicaIdentity(List<Integer> key, long constraintOid, Optional<CaptureObstacle> problem) {
  /** Decides from the table's JSON, with its partitions, as {@link PostgresCatalog} reads it. */
  static ReplicaIdentity of(JsonNode table, List<PostgresColumn> columns) {
    List<String> names = JsonTrees.list(table.path("key").path("columns"), JsonNode::asText);
    List<PostgresColumn> key =
        names.stream()
            .flatMap(name -> columns.stream().filter(c -> c.column().name().equals(name)))
            .toList();
    List<JsonNode> storage = JsonTrees.list(table.path("storage"), Function.identity());
    // The log carries no generated or withheld column, so a key that has one is of no use.
    boolean usable =
        key.size() == names.size() && key.stream().allMatch(column -> column.generated() == null);
    Set<String> keyNames = usable ? Set.copyOf(names) : Set.of();
    Optional<CaptureObstacle> problem =
        storage.stream().flatMap(part -> problem(part, keyNames).stream()).findFirst();
    if (key.size() < names.size()) {
      problem =
          Optional.of(
              new CaptureObstacle("the publication's column list lacks a column of its key"));
    }
    if (columns.isEmpty()) {
      problem = Optional.of(new CaptureObstacle("it has no columns"));
    }
    return usable
        ? new ReplicaIdentity(
            key.stream().map(PostgresColumn::number).toList(),
            table.path("key").path("object").asLong(),
            problem)
        : new ReplicaIdentity(List.of(), 0, problem);
  }

  private static Optional<CaptureObstacle> problem(JsonNode part, Set<String> key) {
    String name = part.path("quoted").asText();
    if (part.path("kind").asText().equals("f")) {
      return Optional.of(
          new CaptureObstacle(
              "its partition %s is a foreign table, whose changes are in no log here"
                  .formatted(name)));
    }
    if (!part.path("logged").asBoolean()) {
      return Optional.of(
          new CaptureObstacle(
              name + " is unlogged", "run: ALTER TABLE %s SET LOGGED".formatted(name)));
    }
    if (part.path("identity-has-generated").asBoolean()) {
      return Optional.of(
          new CaptureObstacle(
              name
                  + " has a generated column and REPLICA IDENTITY FULL, and since version 18"
                  + " publishing such a table makes its updates fail",
              "give the table a primary key without generated columns, and run: ALTER TABLE %s REPLICA IDENTITY DEFAULT"
                  .formatted(name)));
    }
    String identity = part.path("identity").asText();
    Set<String> partitionKey =
        Set.copyOf(JsonTrees.list(part.path("key").path("columns"), JsonNode::asText));
    boolean declared =
        identity.equals("d")
            || (identity.equals("i") && part.path("key").path("chosen").asBoolean());
    if (identity.equals("f") || (declared && !key.isEmpty() && partitionKey.equals(key))) {
      return Optional.empty();
    }
    return Optional.of(
        new CaptureObstacle(
            name + " has no replica identity that Firn can use",
            "give the table a primary key that is not deferrable, or run: ALTER TABLE %s REPLICA IDENTITY FULL"
                .formatted(name)));
  }
}
