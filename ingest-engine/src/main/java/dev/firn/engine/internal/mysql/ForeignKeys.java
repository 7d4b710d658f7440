package dev.firn.engine.internal.mysql;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.source.TableName;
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
final class ForeignKeys {
  private record Key(
      List<String> columns, TableName parent, List<String> referenced, Tokens rules) {
    boolean acts(String on) {
      return rules.has("ON", on, "CASCADE") || rules.has("ON", on, "SET");
    }
  }

  private record Declaration(List<String> columns, List<Key> keys) {}

  private final Server server;
  private final Map<TableName, Declaration> declarations = new HashMap<>();
  private final Set<TableName> hidden = new HashSet<>();

  ForeignKeys(Server server) {
    this.server = server;
  }

  List<Cascade> cascadesInto(TableName table) {
    Set<Cascade> found = new LinkedHashSet<>();
    for (Key key : declaration(table).keys) {
      follow(key, true, found);
    }
    // Such a server seldom leaves a cascade out, so it is enough to watch for any that it might.
    if (server.logsOwnCascades() && found.removeIf(cascade -> hidden.contains(cascade.parent()))) {
      found.add(Cascade.FROM_ANYWHERE);
    }
    return List.copyOf(found);
  }

  /** What a foreign key does to its table, in words that are only compared. */
  static List<String> actions(List<String> columns, TableName parent, Tokens rules) {
    List<String> actions = new ArrayList<>();
    for (String on : List.of("DELETE", "UPDATE")) {
      if (rules.has("ON", on, "CASCADE")) {
        actions.add("%s %s ON %s CASCADE".formatted(columns, parent, on));
      } else if (rules.has("ON", on, "SET", "NULL")) {
        actions.add("%s %s ON %s SET NULL".formatted(columns, parent, on));
      }
    }
    return actions;
  }

  /** Whether one of a table's foreign keys has one of the {@link #actions}. */
  boolean has(TableName table, String action) {
    return declaration(table).keys.stream()
        .anyMatch(key -> actions(key.columns, key.parent, key.rules).contains(action));
  }

  /** Why the cascades that were found may not be all. */
  Optional<String> problem(List<Cascade> cascades) {
    return cascades.stream()
        .map(Cascade::parent)
        .filter(hidden::contains)
        .findFirst()
        .map(
            parent ->
                "a foreign key cascades into it from %s, which Firn may not see. To have it followed, run: GRANT SELECT ON %s TO %s"
                    .formatted(parent, Sql.name(parent), Errors.account(server.settings())));
  }

  /**
   * Takes whether it matters that the key's own rows are deleted, or only that its columns change.
   */
  private void follow(Key key, boolean deletesToo, Set<Cascade> found) {
    if (deletesToo ? key.acts("DELETE") : key.rules.has("ON", "DELETE", "SET")) {
      deletes(key.parent, found);
    }
    if (key.acts("UPDATE")) {
      Declaration parent = declaration(key.parent);
      List<Integer> places =
          key.referenced.stream().map(name -> Math.max(0, parent.columns.indexOf(name))).toList();
      if (found.add(new Cascade(key.parent, places, parent.columns.size()))) {
        parent.keys.stream()
            .filter(above -> !Collections.disjoint(above.columns, key.referenced))
            .forEach(above -> follow(above, false, found));
      }
    }
  }

  private void deletes(TableName table, Set<Cascade> found) {
    if (found.add(new Cascade(table, List.of(), 0))) {
      declaration(table).keys.stream()
          .filter(key -> key.rules.has("ON", "DELETE", "CASCADE"))
          .forEach(key -> deletes(key.parent, found));
    }
  }

  private Declaration declaration(TableName table) {
    return declarations.computeIfAbsent(table, this::read);
  }

  private Declaration read(TableName table) {
    Declaration declaration = new Declaration(new ArrayList<>(), new ArrayList<>());
    List<Tokens> parts;
    try {
      parts = Catalog.declaration(server.session(), table);
    } catch (FirnException e) {
      if (e instanceof FirnException.BadSettings) {
        hidden.add(table);
      } else if (!Errors.isAfterDdl(e)) {
        throw e;
      }
      return declaration;
    }
    for (Tokens part : parts) {
      if (part.peek().quote() != 0) {
        declaration.columns.add(part.next().toLowerCase(Locale.ROOT));
      } else if (part.skipPast("FOREIGN", "KEY")) {
        List<String> columns = names(part);
        part.accept("REFERENCES");
        declaration.keys.add(
            new Key(columns, part.table(table.schema(), server::fold), names(part), part));
      }
    }
    return declaration;
  }

  static List<String> names(Tokens list) {
    list.accept("(");
    return list.split().stream().map(name -> name.next().toLowerCase(Locale.ROOT)).toList();
  }
}
