package dev.firn.engine.internal.mysql;

import dev.firn.engine.internal.source.TableName;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Works out what a statement in the log does to tables. It reads only names and the order of
 * columns: what a column has become is taken from the catalog, and {@link Timeline} checks the
 * outcome against that. So syntax that is new does no harm here, where a full grammar would stop.
 */
final class Statements {
  private static final String AS_STATEMENT =
      "a session has logged a change as a statement, and not as rows";

  /** Managed services and Percona's tools keep their own tables in these, by statements. */
  static final Set<String> TOOLS_DATABASES = Set.of("mysql", "percona");

  private static final String PARTITIONS =
      "rows have left or entered it with a partition or tablespace, which the log does not list";

  private final QueryEvent query;
  private final BiFunction<String, String, TableName> fold;
  private final Tokens tokens;
  private final List<Effect> effects = new ArrayList<>();
  private final List<Effect.Clause> clauses = new ArrayList<>();

  private Statements(QueryEvent query, BiFunction<String, String, TableName> fold) {
    this.query = query;
    this.fold = fold;
    this.tokens = Tokens.of(query.sql(), query.escapes());
  }

  /** Takes the way to make a database and a table into a name that can be compared. */
  static List<Effect> effects(QueryEvent query, BiFunction<String, String, TableName> fold) {
    Statements statement = new Statements(query, fold);
    statement.read();
    return statement.effects;
  }

  private void read() {
    if (tokens.accept("SET", "STATEMENT")) {
      tokens.skipPast("FOR");
    }
    switch (tokens.next().toUpperCase(Locale.ROOT)) {
      case "ALTER" -> alter();
      case "CREATE" -> create();
      case "DROP" -> drop();
      case "RENAME" -> rename();
      case "TRUNCATE" -> {
        tokens.accept("TABLE");
        effects.add(
            query.temporary()
                ? Effect.spoiling(
                    table(tokens), "it, or a temporary table of its name, was truncated")
                : new Effect(Effect.Kind.TRUNCATE, table(tokens), "", List.of()));
      }
      case "INSERT", "REPLACE", "UPDATE", "DELETE", "LOAD", "WITH", "SELECT", "DO", "CALL" ->
          change();
      case "ANALYZE" -> {
        // MariaDB's runs the statement that follows.
        if (tokens.acceptAny("FORMAT", "INSERT", "REPLACE", "UPDATE", "DELETE")) {
          spoil(Effect.EVERY_TABLE, AS_STATEMENT);
        }
      }
      default -> {}
    }
  }

  /**
   * Through triggers, views and functions it may have reached any table. Only MySQL logs which
   * databases those can be in.
   */
  private void change() {
    while (tokens.acceptAny(
        "LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE", "INTO", "FROM")) {
      // None of these bears on which table it is.
    }
    String first = tokens.next();
    boolean qualified = tokens.accept(".");
    if (qualified) {
      tokens.next();
    }
    String database = qualified ? first : query.database();
    boolean oneTarget =
        !query.sql().regionMatches(true, 0, "SELECT", 0, 6)
            && (!tokens.hasNext()
                || Stream.of("(", "SET", "WHERE", "VALUES", "SELECT").anyMatch(tokens.peek()::is));
    if (oneTarget && TOOLS_DATABASES.contains(database)) {
      spoil(fold.apply(database, ""), AS_STATEMENT);
    } else if (query.reached().isEmpty()) {
      spoil(Effect.EVERY_TABLE, AS_STATEMENT);
    } else {
      query.reached().forEach(reached -> spoil(fold.apply(reached, ""), AS_STATEMENT));
    }
  }

  private void create() {
    boolean replaces = tokens.accept("OR", "REPLACE");
    if (tokens.accept("TABLE") && !tokens.accept("IF", "NOT", "EXISTS")) {
      spoil(table(tokens), Effect.REPLACED);
    } else if (replaces && tokens.acceptAny("DATABASE", "SCHEMA")) {
      spoil(fold.apply(tokens.next(), ""), Effect.REPLACED);
    }
  }

  private void drop() {
    if (tokens.acceptAny("TABLE", "TABLES")) {
      tokens.accept("IF", "EXISTS");
      tokens.split().forEach(name -> spoil(table(name), Effect.REPLACED));
    } else if (tokens.acceptAny("DATABASE", "SCHEMA")) {
      tokens.accept("IF", "EXISTS");
      spoil(fold.apply(tokens.next(), ""), Effect.REPLACED);
    } else if (tokens.accept("INDEX")) {
      tokens.accept("IF", "EXISTS");
      String index = tokens.next();
      tokens.accept("ON");
      dropIndex(table(tokens), index);
    }
  }

  private void rename() {
    if (tokens.acceptAny("TABLE", "TABLES")) {
      tokens.accept("IF", "EXISTS");
      for (Tokens pair : tokens.split()) {
        spoil(table(pair), Effect.RENAMED);
        pair.skipPast("TO");
        spoil(table(pair), Effect.REPLACED);
      }
    }
  }

  private void alter() {
    tokens.accept("ONLINE");
    boolean dropsRows = tokens.accept("IGNORE");
    if (!tokens.accept("TABLE")) {
      return;
    }
    tokens.accept("IF", "EXISTS");
    TableName table = table(tokens);
    if (tokens.accept("WAIT")) {
      tokens.next();
    }
    tokens.accept("NOWAIT");
    if (dropsRows) {
      spoil(table, "ALTER IGNORE TABLE may have removed rows");
    }

    tokens.split().forEach(clause -> clause(table, clause));
    if (!clauses.isEmpty()) {
      effects.add(new Effect(Effect.Kind.ALTER_COLUMNS, table, "", clauses));
    }
  }

  private void clause(TableName table, Tokens clause) {
    if (clause.accept("ADD")) {
      add(table, clause);
    } else if (clause.accept("DROP")) {
      dropPart(table, clause);
    } else if (clause.peek().is("CHANGE") || clause.peek().is("MODIFY")) {
      boolean renames = clause.next().equalsIgnoreCase("CHANGE");
      String name = column(clause);
      clauses.add(
          new Effect.Clause(
              Effect.Action.REDEFINE, name, renames ? clause.next() : name, place(clause)));
    } else if (clause.accept("RENAME", "COLUMN")) {
      String name = column(clause);
      clause.accept("TO");
      clauses.add(new Effect.Clause(Effect.Action.RENAME, name, clause.next(), null));
    } else if (clause.accept("RENAME") && !clause.acceptAny("INDEX", "KEY")) {
      clause.acceptAny("TO", "AS", "=");
      spoil(table, Effect.RENAMED);
      spoil(table(clause), Effect.REPLACED);
    } else if (clause.accept("ALTER") && clause.has("DEFAULT")) {
      String name = column(clause);
      clauses.add(new Effect.Clause(Effect.Action.SET_DEFAULT, name, name, null));
    } else if (clause.has("CONVERT", "TO")) {
      clauses.add(new Effect.Clause(Effect.Action.CONVERT_ALL, "", "", null));
    } else if (clause.acceptAny("TRUNCATE", "EXCHANGE", "CONVERT", "DISCARD", "IMPORT")
        // Rows whose values are in no list any more are dropped without a word.
        || (clause.accept("REORGANIZE") && clause.has("VALUES", "IN"))) {
      spoil(table, PARTITIONS);
      if (clause.skipPast("TABLE")) {
        spoil(table(clause), PARTITIONS);
      }
    } else if (clause.skipPast("ENGINE")) {
      clause.accept("=");
      if (!clause.next().equalsIgnoreCase("InnoDB")) {
        spoil(table, "it had another storage engine for a while");
      }
    }
  }

  private void add(TableName table, Tokens clause) {
    if (clause.accept("SYSTEM", "VERSIONING")) {
      spoil(table, "it was system-versioned for a while");
    } else if (clause.accept("COLUMN") || !isNoColumn(clause.rest())) {
      Effect.Action action =
          clause.accept("IF", "NOT", "EXISTS") ? Effect.Action.ADD_IF_MISSING : Effect.Action.ADD;
      for (Tokens column : clause.accept("(") ? clause.split() : List.of(clause)) {
        foreignKey(table, column.rest());
        if (!isNoColumn(column)) {
          String name = column.next();
          String literal = literal(column);
          clauses.add(new Effect.Clause(action, name, name, place(column), literal));
        }
      }
    } else {
      foreignKey(table, clause);
    }
  }

  /** Takes the definition of a constraint, or of a column, which may refer to a table too. */
  private void foreignKey(TableName table, Tokens definition) {
    List<String> columns = List.of(definition.peek().text().toLowerCase(Locale.ROOT));
    if (definition.skipPast("FOREIGN", "KEY") && definition.skipPast("(")) {
      columns = ForeignKeys.names(definition);
    }
    if (definition.skipPast("REFERENCES")) {
      TableName parent = definition.table(table.schema(), fold);
      for (String action : ForeignKeys.actions(columns, parent, definition)) {
        effects.add(new Effect(Effect.Kind.ADD_CASCADE, table, action, List.of()));
      }
    }
  }

  private static boolean isNoColumn(Tokens clause) {
    return clause.acceptAny(
            "INDEX",
            "KEY",
            "UNIQUE",
            "PRIMARY",
            "FOREIGN",
            "CONSTRAINT",
            "FULLTEXT",
            "SPATIAL",
            "CHECK",
            "PARTITION")
        || clause.accept("PERIOD", "FOR")
        || clause.accept("VECTOR", "INDEX")
        || clause.accept("VECTOR", "KEY");
  }

  private void dropPart(TableName table, Tokens clause) {
    if (clause.accept("PARTITION")) {
      spoil(table, PARTITIONS);
    } else if (clause.accept("PRIMARY")) {
      dropIndex(table, "PRIMARY");
    } else if (clause.acceptAny("INDEX", "KEY", "CONSTRAINT")) {
      clause.accept("IF", "EXISTS");
      dropIndex(table, clause.next());
    } else if (!clause.accept("SYSTEM", "VERSIONING") && !isNoColumn(clause)) {
      String name = column(clause);
      clauses.add(new Effect.Clause(Effect.Action.DROP, name, name, null));
    }
  }

  private void dropIndex(TableName table, String index) {
    effects.add(new Effect(Effect.Kind.DROP_INDEX, table, index, List.of()));
  }

  private static String column(Tokens clause) {
    clause.accept("COLUMN");
    clause.accept("IF", "EXISTS");
    return clause.next();
  }

  private static @Nullable String literal(Tokens column) {
    if (!column.skipPast("DEFAULT")) {
      return null;
    }
    if (column.peek().quote() != 0 || column.accept("b") || column.accept("B")) {
      return column.next();
    }
    String number =
        (column.accept("-") ? "-" : "")
            + column.next()
            + (column.accept(".") ? "." + column.next() : "");
    return number.matches("-?\\d+(\\.\\d+)?") ? number : null;
  }

  private static @Nullable String place(Tokens clause) {
    if (clause.skipPast("AFTER")) {
      return clause.next();
    }
    return clause.skipPast("FIRST") ? "" : null;
  }

  private TableName table(Tokens from) {
    return from.table(query.database(), fold);
  }

  private void spoil(TableName table, String cause) {
    effects.add(Effect.spoiling(table, cause));
  }
}
