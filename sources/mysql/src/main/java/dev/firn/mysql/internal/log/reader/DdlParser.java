package dev.firn.mysql.internal.log.reader;

import dev.firn.mysql.internal.log.reader.StatementEffect.ColumnAction;
import dev.firn.mysql.internal.log.reader.StatementEffect.ColumnClause;
import dev.firn.mysql.internal.log.reader.StatementEffect.Kind;
import dev.firn.mysql.internal.sql.SqlTokens;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Works out what a statement in the log does to tables. It reads only names and the order of
 * columns: what a column has become is taken from the catalog, and {@code DdlReplayer} checks the
 * outcome against that. So new syntax does no harm here, whereas a full grammar would reject it.
 */
public final class DdlParser {
  private static final String AS_STATEMENT =
      "a session has logged a change as a statement, and not as rows";

  /** Managed services and Percona's tools keep their own tables in these, by statements. */
  static final Set<String> TOOL_DATABASES = Set.of("mysql", "percona");

  private static final String PARTITIONS =
      "rows have left or entered it with a partition or tablespace, which the log does not list";

  private static final String RENAMED = "it was renamed, and another table may have taken its name";
  private static final String REPLACED = "another table has taken its name";

  private final QueryEvent query;
  private final BiFunction<String, String, TableName> normalizer;
  private final SqlTokens tokens;
  private final List<StatementEffect> effects = new ArrayList<>();
  private final List<ColumnClause> clauses = new ArrayList<>();

  private DdlParser(QueryEvent query, BiFunction<String, String, TableName> normalizer) {
    this.query = query;
    this.normalizer = normalizer;
    this.tokens = SqlTokens.of(query.sql(), query.backslashEscapes());
  }

  /**
   * Returns the statement's effects.
   *
   * @param normalizer turns a database and a table into a name as the server compares it
   */
  static List<StatementEffect> effects(
      QueryEvent query, BiFunction<String, String, TableName> normalizer) {
    DdlParser statement = new DdlParser(query, normalizer);
    statement.parse();
    return statement.effects;
  }

  /**
   * Keys for the cascading actions of a foreign key, to recognize it in the catalog and in the
   * binlog.
   */
  public static List<String> foreignKeyActions(
      List<String> columns, TableName parent, SqlTokens rules) {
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

  private void parse() {
    if (tokens.accept("SET", "STATEMENT")) {
      tokens.skipPast("FOR");
    }
    switch (tokens.next().toUpperCase(Locale.ROOT)) {
      case "ALTER" -> parseAlter();
      case "CREATE" -> parseCreate();
      case "DROP" -> parseDrop();
      case "RENAME" -> parseRename();
      case "TRUNCATE" -> {
        tokens.accept("TABLE");
        effects.add(
            query.mayUseTemporaryTable()
                ? StatementEffect.unloggedChange(
                    table(tokens), "it, or a temporary table of its name, was truncated")
                : new StatementEffect(Kind.TRUNCATE, table(tokens), ""));
      }
      case "INSERT", "REPLACE", "UPDATE", "DELETE", "LOAD", "WITH", "SELECT", "DO", "CALL" ->
          parseDml();
      case "ANALYZE" -> {
        // MariaDB's ANALYZE runs the statement that follows it.
        if (tokens.acceptAny("FORMAT", "INSERT", "REPLACE", "UPDATE", "DELETE")) {
          requireRecopy(StatementEffect.EVERY_TABLE, AS_STATEMENT);
        }
      }
      default -> {}
    }
  }

  /**
   * Handles DML that was logged as a statement. Through triggers, views and functions it may have
   * changed any table. Only MySQL logs which databases those can be in.
   */
  private void parseDml() {
    while (tokens.acceptAny(
        "LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE", "INTO", "FROM")) {
      // Skips the modifiers in front of the table's name.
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
    if (oneTarget && TOOL_DATABASES.contains(database)) {
      requireRecopy(normalizer.apply(database, ""), AS_STATEMENT);
    } else if (query.accessedDatabases().isEmpty()) {
      requireRecopy(StatementEffect.EVERY_TABLE, AS_STATEMENT);
    } else {
      query
          .accessedDatabases()
          .forEach(reached -> requireRecopy(normalizer.apply(reached, ""), AS_STATEMENT));
    }
  }

  private void parseCreate() {
    boolean replaces = tokens.accept("OR", "REPLACE");
    if (tokens.accept("TABLE") && !tokens.accept("IF", "NOT", "EXISTS")) {
      replaced(table(tokens));
    } else if (replaces && tokens.acceptAny("DATABASE", "SCHEMA")) {
      replaced(normalizer.apply(tokens.next(), ""));
    }
  }

  private void parseDrop() {
    if (tokens.acceptAny("TABLE", "TABLES")) {
      tokens.accept("IF", "EXISTS");
      tokens.splitAtCommas().forEach(name -> replaced(table(name)));
    } else if (tokens.acceptAny("DATABASE", "SCHEMA")) {
      tokens.accept("IF", "EXISTS");
      replaced(normalizer.apply(tokens.next(), ""));
    } else if (tokens.accept("INDEX")) {
      tokens.accept("IF", "EXISTS");
      String index = tokens.next();
      tokens.accept("ON");
      dropIndex(table(tokens), index);
    }
  }

  private void parseRename() {
    if (tokens.acceptAny("TABLE", "TABLES")) {
      tokens.accept("IF", "EXISTS");
      for (SqlTokens pair : tokens.splitAtCommas()) {
        renamed(table(pair));
        pair.skipPast("TO");
        replaced(table(pair));
      }
    }
  }

  private void parseAlter() {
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
      requireRecopy(table, "ALTER IGNORE TABLE may have removed rows");
    }

    tokens.splitAtCommas().forEach(clause -> parseAlterClause(table, clause));
    if (!clauses.isEmpty()) {
      effects.add(new StatementEffect(Kind.ALTER_COLUMNS, table, "", clauses));
    }
  }

  private void parseAlterClause(TableName table, SqlTokens clause) {
    if (clause.accept("ADD")) {
      parseAdd(table, clause);
    } else if (clause.accept("DROP")) {
      parseDropClause(table, clause);
    } else if (clause.peek().is("CHANGE") || clause.peek().is("MODIFY")) {
      boolean renames = clause.next().equalsIgnoreCase("CHANGE");
      String name = columnName(clause);
      clauses.add(
          new ColumnClause(
              ColumnAction.REDEFINE, name, renames ? clause.next() : name, afterColumn(clause)));
    } else if (clause.accept("RENAME", "COLUMN")) {
      String name = columnName(clause);
      clause.accept("TO");
      clauses.add(new ColumnClause(ColumnAction.RENAME, name, clause.next(), null));
    } else if (clause.accept("RENAME") && !clause.acceptAny("INDEX", "KEY")) {
      clause.acceptAny("TO", "AS", "=");
      renamed(table);
      replaced(table(clause));
    } else if (clause.accept("ALTER") && clause.containsAhead("DEFAULT")) {
      String name = columnName(clause);
      clauses.add(new ColumnClause(ColumnAction.SET_DEFAULT, name, name, null));
    } else if (clause.containsAhead("CONVERT", "TO")) {
      clauses.add(new ColumnClause(ColumnAction.CONVERT_ALL, "", "", null));
    } else if (clause.acceptAny("TRUNCATE", "EXCHANGE", "CONVERT", "DISCARD", "IMPORT")
        // Reorganizing list partitions silently drops the rows whose values are no longer listed.
        || (clause.accept("REORGANIZE") && clause.containsAhead("VALUES", "IN"))) {
      requireRecopy(table, PARTITIONS);
      if (clause.skipPast("TABLE")) {
        requireRecopy(table(clause), PARTITIONS);
      }
    } else if (clause.skipPast("ENGINE")) {
      clause.accept("=");
      if (!clause.next().equalsIgnoreCase("InnoDB")) {
        requireRecopy(table, "it had another storage engine for a while");
      }
    }
  }

  private void parseAdd(TableName table, SqlTokens clause) {
    if (clause.accept("SYSTEM", "VERSIONING")) {
      requireRecopy(table, "it was system-versioned for a while");
    } else if (clause.accept("COLUMN") || !acceptNonColumnKeyword(clause.remaining())) {
      ColumnAction action =
          clause.accept("IF", "NOT", "EXISTS") ? ColumnAction.ADD_IF_MISSING : ColumnAction.ADD;
      for (SqlTokens column : clause.accept("(") ? clause.splitAtCommas() : List.of(clause)) {
        parseForeignKey(table, column.remaining());
        if (!acceptNonColumnKeyword(column)) {
          String name = column.next();
          String literal = defaultLiteral(column);
          clauses.add(new ColumnClause(action, name, name, afterColumn(column), literal));
        }
      }
    } else {
      parseForeignKey(table, clause);
    }
  }

  /** Looks for a foreign key in the definition of a constraint or of a column. */
  private void parseForeignKey(TableName table, SqlTokens definition) {
    List<String> columns = List.of(definition.peek().text().toLowerCase(Locale.ROOT));
    if (definition.skipPast("FOREIGN", "KEY") && definition.skipPast("(")) {
      columns = definition.nextNameList();
    }
    if (definition.skipPast("REFERENCES")) {
      TableName parent = definition.nextTableName(table.schema(), normalizer);
      for (String action : foreignKeyActions(columns, parent, definition)) {
        effects.add(new StatementEffect(Kind.ADD_CASCADE, table, action));
      }
    }
  }

  private static boolean acceptNonColumnKeyword(SqlTokens clause) {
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

  private void parseDropClause(TableName table, SqlTokens clause) {
    if (clause.accept("PARTITION")) {
      requireRecopy(table, PARTITIONS);
    } else if (clause.accept("PRIMARY")) {
      dropIndex(table, "PRIMARY");
    } else if (clause.acceptAny("INDEX", "KEY", "CONSTRAINT")) {
      clause.accept("IF", "EXISTS");
      dropIndex(table, clause.next());
    } else if (!clause.accept("SYSTEM", "VERSIONING") && !acceptNonColumnKeyword(clause)) {
      String name = columnName(clause);
      clauses.add(new ColumnClause(ColumnAction.DROP, name, name, null));
    }
  }

  private void dropIndex(TableName table, String index) {
    effects.add(new StatementEffect(Kind.DROP_INDEX, table, index));
  }

  private static String columnName(SqlTokens clause) {
    clause.accept("COLUMN");
    clause.accept("IF", "EXISTS");
    return clause.next();
  }

  private static @Nullable String defaultLiteral(SqlTokens column) {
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

  private static @Nullable String afterColumn(SqlTokens clause) {
    if (clause.skipPast("AFTER")) {
      return clause.next();
    }
    return clause.skipPast("FIRST") ? "" : null;
  }

  private TableName table(SqlTokens from) {
    return from.nextTableName(query.database(), normalizer);
  }

  private void renamed(TableName table) {
    effects.add(new StatementEffect(Kind.RENAMED, table, RENAMED));
  }

  private void replaced(TableName table) {
    effects.add(new StatementEffect(Kind.REPLACED, table, REPLACED));
  }

  private void requireRecopy(TableName table, String cause) {
    effects.add(StatementEffect.unloggedChange(table, cause));
  }
}
