package dev.firn.mysql.internal.catalog;

import dev.firn.catalog.FirnException;
import dev.firn.mysql.internal.connection.MySqlErrors;
import dev.firn.mysql.internal.server.MySqlServer;
import dev.firn.mysql.internal.sql.MySqlQuoting;
import dev.firn.mysql.internal.sql.SqlTokens;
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
 * Finds what can cascade into a table, however far up it starts. It reads {@code SHOW CREATE
 * TABLE}, as MariaDB shows the rules in {@code information_schema} only to those who may write.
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
  private final Set<TableName> hidden = new HashSet<>();

  public ForeignKeyGraph(MySqlServer server) {
    this.server = server;
  }

  public List<ForeignKeyCascade> cascadesInto(TableName table) {
    Set<ForeignKeyCascade> found = new LinkedHashSet<>();
    for (ForeignKey key : declaration(table).keys) {
      collectCascades(key, true, found);
    }
    // Such a server seldom leaves a cascade out, so it is enough to watch for any that it might.
    if (server.logsCascades() && found.removeIf(cascade -> hidden.contains(cascade.parent()))) {
      found.add(ForeignKeyCascade.FROM_ANYWHERE);
    }
    return List.copyOf(found);
  }

  /** What a foreign key does to its table, in words that are only compared. */
  public static List<String> actions(List<String> columns, TableName parent, SqlTokens rules) {
    List<String> actions = new ArrayList<>();
    for (String on : List.of("DELETE", "UPDATE")) {
      if (rules.containsAhead("ON", on, "CASCADE")) {
        actions.add("%s %s ON %s CASCADE".formatted(columns, parent, on));
      } else if (rules.containsAhead("ON", on, "SET", "NULL")) {
        actions.add("%s %s ON %s SET NULL".formatted(columns, parent, on));
      }
    }
    return actions;
  }

  /** Whether one of a table's foreign keys has one of the {@link #actions}. */
  public boolean hasAction(TableName table, String action) {
    return declaration(table).keys.stream()
        .anyMatch(key -> actions(key.columns, key.parent, key.rules).contains(action));
  }

  /** Why the cascades that were found may not be all. */
  Optional<String> problem(List<ForeignKeyCascade> cascades) {
    return cascades.stream()
        .map(ForeignKeyCascade::parent)
        .filter(hidden::contains)
        .findFirst()
        .map(
            parent ->
                "a foreign key cascades into it from %s, which Firn may not see. To have it followed, run: GRANT SELECT ON %s TO %s"
                    .formatted(
                        parent,
                        MySqlQuoting.identifier(parent),
                        MySqlErrors.account(server.settings())));
  }

  /**
   * Takes whether it matters that the key's own rows are deleted, or only that its columns change.
   */
  private void collectCascades(ForeignKey key, boolean deletesToo, Set<ForeignKeyCascade> found) {
    if (deletesToo ? key.changesRowsOn("DELETE") : key.rules.containsAhead("ON", "DELETE", "SET")) {
      collectDeleteCascades(key.parent, found);
    }
    if (key.changesRowsOn("UPDATE")) {
      TableDeclaration parent = declaration(key.parent);
      List<Integer> places =
          key.referenced.stream().map(name -> Math.max(0, parent.columns.indexOf(name))).toList();
      if (found.add(new ForeignKeyCascade(key.parent, places, parent.columns.size()))) {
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
    TableDeclaration declaration = new TableDeclaration(new ArrayList<>(), new ArrayList<>());
    List<SqlTokens> parts;
    try {
      parts = MySqlCatalog.showCreateTable(server.session(), table);
    } catch (FirnException e) {
      if (e instanceof FirnException.BadSettings) {
        hidden.add(table);
      } else if (!MySqlErrors.isCausedByDdl(e)) {
        throw e;
      }
      return declaration;
    }
    for (SqlTokens part : parts) {
      if (part.peek().quote() != 0) {
        declaration.columns.add(part.next().toLowerCase(Locale.ROOT));
      } else if (part.skipPast("FOREIGN", "KEY")) {
        List<String> columns = names(part);
        part.accept("REFERENCES");
        declaration.keys.add(
            new ForeignKey(
                columns,
                part.nextTableName(table.schema(), server::normalizeName),
                names(part),
                part));
      }
    }
    return declaration;
  }

  public static List<String> names(SqlTokens list) {
    list.accept("(");
    return list.splitAtCommas().stream().map(name -> name.next().toLowerCase(Locale.ROOT)).toList();
  }
}
