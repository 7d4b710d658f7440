package dev.firn.mysql.internal.catalog;

import dev.firn.catalog.FirnException;
import dev.firn.mysql.internal.connection.MySqlErrors;
import dev.firn.mysql.internal.log.reader.DdlParser;
import dev.firn.mysql.internal.server.MySqlServer;
import dev.firn.mysql.internal.sql.MySqlQuoting;
import dev.firn.mysql.internal.sql.SqlTokens;
import dev.firn.source.table.CaptureObstacle;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * Finds the changes that can cascade into a table, through any chain of foreign keys. It reads
 * {@code SHOW CREATE TABLE}, because MariaDB shows the rules in {@code information_schema} only to
 * users who may write.
 */
public final class ForeignKeyGraph {
  private record ForeignKey(
      List<String> columns, TableName parent, List<String> referenced, SqlTokens rules) {
    boolean changesRowsOn(String on) {
      return rules.containsAhead("ON", on, "CASCADE") || rules.containsAhead("ON", on, "SET");
    }
  }

  private record TableDeclaration(List<String> columns, List<ForeignKey> keys) {}

  private final MySqlServer server;
  private final Map<TableName, TableDeclaration> declarations = new HashMap<>();
  private final Set<TableName> inaccessible = new HashSet<>();

  /** So that a locked parent is waited for only once, and not for each of its children. */
  private final Map<TableName, FirnException> failures = new HashMap<>();

  public ForeignKeyGraph(MySqlServer server) {
    this.server = server;
  }

  public List<ForeignKeyCascade> cascadesInto(TableName table) {
    Set<ForeignKeyCascade> found = new LinkedHashSet<>();
    for (ForeignKey key : declaration(table).keys) {
      collectCascades(key, true, found);
    }
    // Such a server rarely omits a cascade from its log. So in place of a parent that Firn may not
    // see, it is enough to watch every table for events whose cascades may be omitted.
    if (server.logsCascades()
        && found.removeIf(cascade -> inaccessible.contains(cascade.parent()))) {
      found.add(ForeignKeyCascade.FROM_ANYWHERE);
    }
    return List.copyOf(found);
  }

  /** Whether one of a table's foreign keys has one of the {@link DdlParser#foreignKeyActions}. */
  public boolean hasAction(TableName table, String action) {
    return declaration(table).keys.stream()
        .anyMatch(
            key ->
                DdlParser.foreignKeyActions(key.columns, key.parent, key.rules).contains(action));
  }

  /** Why the cascades that were found may not be all. */
  Optional<CaptureObstacle> problem(List<ForeignKeyCascade> cascades) {
    return cascades.stream()
        .map(ForeignKeyCascade::parent)
        .filter(inaccessible::contains)
        .findFirst()
        .map(
            parent ->
                new CaptureObstacle(
                    "a foreign key cascades into it from %s, which Firn may not see"
                        .formatted(parent),
                    "run: GRANT SELECT ON %s TO %s"
                        .formatted(
                            MySqlQuoting.identifier(parent),
                            MySqlErrors.account(server.settings()))));
  }

  /**
   * Adds the cascades that act through a foreign key.
   *
   * @param deletesToo whether deletes of the key's own rows matter, or only changes to its columns
   */
  private void collectCascades(ForeignKey key, boolean deletesToo, Set<ForeignKeyCascade> found) {
    if (deletesToo ? key.changesRowsOn("DELETE") : key.rules.containsAhead("ON", "DELETE", "SET")) {
      collectDeleteCascades(key.parent, found);
    }
    if (key.changesRowsOn("UPDATE")) {
      TableDeclaration parent = declaration(key.parent);
      List<Integer> indexes =
          key.referenced.stream().map(name -> Math.max(0, parent.columns.indexOf(name))).toList();
      if (found.add(new ForeignKeyCascade(key.parent, indexes, parent.columns.size()))) {
        parent.keys.stream()
            .filter(above -> !Collections.disjoint(above.columns, key.referenced))
            .forEach(above -> collectCascades(above, false, found));
      }
    }
  }

  private void collectDeleteCascades(TableName table, Set<ForeignKeyCascade> found) {
    if (found.add(new ForeignKeyCascade(table, List.of(), 0))) {
      declaration(table).keys.stream()
          .filter(key -> key.rules.containsAhead("ON", "DELETE", "CASCADE"))
          .forEach(key -> collectDeleteCascades(key.parent, found));
    }
  }

  private TableDeclaration declaration(TableName table) {
    return declarations.computeIfAbsent(table, this::read);
  }

  private TableDeclaration read(TableName table) {
    FirnException failure = failures.get(table);
    if (failure != null) {
      throw failure;
    }
    TableDeclaration declaration = new TableDeclaration(new ArrayList<>(), new ArrayList<>());
    List<SqlTokens> parts;
    try {
      parts = MySqlCatalog.showCreateTable(server.session(), table);
    } catch (FirnException e) {
      if (e instanceof FirnException.BadSettings) {
        inaccessible.add(table);
      } else if (!MySqlErrors.isCausedByDdl(e)) {
        failures.put(table, e);
        throw e;
      }
      return declaration;
    }
    for (SqlTokens part : parts) {
      if (part.peek().quote() != 0) {
        declaration.columns.add(part.next().toLowerCase(Locale.ROOT));
      } else if (part.skipPast("FOREIGN", "KEY")) {
        List<String> columns = part.nextNameList();
        part.accept("REFERENCES");
        declaration.keys.add(
            new ForeignKey(
                columns,
                part.nextTableName(table.schema(), server::normalizeName),
                part.nextNameList(),
                part));
      }
    }
    return declaration;
  }
}
