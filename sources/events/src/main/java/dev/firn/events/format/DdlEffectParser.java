package dev.firn.events.format;

import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Finds what the statement of a DDL event does to rows. Debezium's own summary, {@code
 * tableChanges}, has only the columns that result.
 */
final class DdlEffectParser {
  /** A comment, the edge of a comment that MySQL runs, a string, a quoted name, a word, a sign. */
  private static final Pattern TOKEN =
      Pattern.compile(
          "(?<comment>/\\*M?!\\d*+|\\*/|/\\*.*?\\*/|(?:--\\s|#)[^\\n]*+)"
              + "|'(?:[^'\\\\]++|\\\\.|'')*+'|`(?:[^`]++|``)*+`|\"(?:[^\"]++|\"\")*+\""
              + "|[\\w$\\x{80}-\\x{10FFFF}]++|\\S",
          Pattern.DOTALL);

  private static final Set<String> PARTITIONS =
      Set.of("PARTITION", "PARTITIONS", "SUBPARTITION", "SUBPARTITIONS");

  private final List<String> tokens = new ArrayList<>();
  private final List<DdlEffect> effects = new ArrayList<>();
  private final String schema;
  private final @Nullable String eventTable;
  private int at;

  private DdlEffectParser(String sql, String schema, @Nullable String eventTable) {
    this.schema = schema;
    this.eventTable = eventTable;
    for (Matcher token = TOKEN.matcher(sql); token.find(); ) {
      if (token.group("comment") == null) {
        tokens.add(token.group());
      }
    }
  }

  /**
   * @param schema that of the tables which the statement names without one
   * @param table the event's own name for its table, whose letter case the statement may not have
   */
  static List<DdlEffect> effects(String sql, String schema, @Nullable String table) {
    DdlEffectParser statement = new DdlEffectParser(sql, schema, table);
    statement.read();
    return List.copyOf(statement.effects);
  }

  private void read() {
    if (accept("TRUNCATE")) {
      accept("TABLE");
      empty(table());
    } else if (accept("DROP", "TABLE") || accept("DROP", "TABLES")) {
      accept("IF", "EXISTS");
      do {
        empty(table());
      } while (accept(","));
    } else if (accept("DROP", "DATABASE") || accept("DROP", "SCHEMA")) {
      accept("IF", "EXISTS");
      empty(new TableName(inKnownCase(name(), schema), ""));
    } else if (accept("CREATE", "OR", "REPLACE", "TABLE")) {
      empty(table());
    } else if (accept("RENAME", "TABLE") || accept("RENAME", "TABLES")) {
      renames();
    } else if (accept("ALTER")) {
      accept("ONLINE");
      boolean ignoring = accept("IGNORE");
      if (accept("TABLE")) {
        accept("IF", "EXISTS");
        alter(table(), ignoring);
      }
    }
  }

  private void renames() {
    accept("IF", "EXISTS");
    do {
      TableName old = table();
      accept("TO");
      rename(old, table());
    } while (accept(","));
  }

  /**
   * gh-ost and pt-online-schema-change end by swapping a table for a copy with the same rows.
   * Debezium sends each half of that as an event of its own.
   */
  private static boolean isOnlineMigration(TableName old, TableName fresh) {
    return old.schema().equals(fresh.schema())
        && (fresh.table().matches("_+" + Pattern.quote(old.table()) + "((_\\d+)?_del|_old)")
            || old.table().matches("_+" + Pattern.quote(fresh.table()) + "_(gho|new)"));
  }

  private void alter(TableName table, boolean ignoring) {
    if (ignoring) {
      change(table, "ALTER IGNORE TABLE has removed those of its rows that broke a new key");
    }
    while (at < tokens.size()) {
      clause(table);
    }
  }

  /**
   * Consumes at least one token. The words it looks for are reserved, or are pairs that cannot
   * start a column's definition.
   */
  private void clause(TableName table) {
    if (accept("TRUNCATE", "PARTITION", "ALL")) {
      empty(table);
    } else if (acceptOfPartition("TRUNCATE") || acceptOfPartition("DROP")) {
      change(
          table, "a partition of it was truncated or dropped, and no event says which rows went");
    } else if (acceptOfPartition("EXCHANGE") || accept("CONVERT", "PARTITION")) {
      String reason = "a partition was exchanged for a table, and no event says which rows moved";
      fill(table, reason);
      while (at < tokens.size()) {
        if (accept("TABLE")) {
          fill(table(), reason);
        } else {
          at++;
        }
      }
    } else if (accept("CONVERT", "TABLE")) {
      empty(table());
      fill(table, "a table became a partition of it, and no event has those rows");
    } else if (accept("DISCARD", "TABLESPACE")
        || accept("IMPORT", "TABLESPACE")
        || acceptOfPartition("DISCARD")
        || acceptOfPartition("IMPORT")) {
      fill(table, "its tablespace was replaced, and no event has the new rows");
    } else if (accept("RENAME", "COLUMN") || accept("CHANGE")) {
      renameColumn(table);
    } else if (accept("RENAME")) {
      if (!accept("INDEX") && !accept("KEY") && !accept("CONSTRAINT") && !acceptOfPartition()) {
        if (!accept("TO")) {
          accept("AS");
        }
        rename(table, table());
      }
    } else {
      at++;
    }
  }

  private void renameColumn(TableName table) {
    accept("COLUMN");
    accept("IF", "EXISTS");
    String old = name();
    accept("TO");
    String fresh = name();
    if (!old.equals(fresh)) {
      change(
          table,
          "its column %s was renamed to %s, which its earlier rows lack".formatted(old, fresh));
    }
  }

  private void rename(TableName old, TableName fresh) {
    if (!old.equals(fresh) && !isOnlineMigration(old, fresh)) {
      change(old, "it was renamed to " + fresh);
      fill(fresh, "%s was renamed to it, and no event has those rows".formatted(old));
    }
  }

  private void empty(TableName table) {
    effects.add(DdlEffect.emptied(table));
  }

  private void change(TableName table, String reason) {
    effects.add(new DdlEffect(table, DdlEffect.Kind.CHANGED, reason));
  }

  private void fill(TableName table, String reason) {
    effects.add(new DdlEffect(table, DdlEffect.Kind.FILLED, reason));
  }

  private TableName table() {
    String owner = schema;
    String name = name();
    while (accept(".")) {
      owner = inKnownCase(name, schema);
      name = name();
    }
    if (name.isEmpty()) {
      throw new BadEventException("its ddl lacks the name of a table");
    }
    return new TableName(owner, inKnownCase(name, eventTable));
  }

  private static String inKnownCase(String name, @Nullable String known) {
    return known != null && known.equalsIgnoreCase(name) ? known : name;
  }

  private String name() {
    String token = at < tokens.size() ? tokens.get(at++) : "";
    if (token.length() < 2 || "`\"".indexOf(token.charAt(0)) < 0) {
      return token;
    }
    String quote = token.substring(0, 1);
    return token.substring(1, token.length() - 1).replace(quote + quote, quote);
  }

  private boolean acceptOfPartition(String... words) {
    int after = at + words.length;
    if (after < tokens.size()
        && PARTITIONS.contains(tokens.get(after).toUpperCase(Locale.ROOT))
        && accept(words)) {
      at++;
      return true;
    }
    return false;
  }

  /** Consumes these words if they come next. */
  private boolean accept(String... words) {
    for (int i = 0; i < words.length; i++) {
      if (at + i >= tokens.size() || !tokens.get(at + i).equalsIgnoreCase(words[i])) {
        return false;
      }
    }
    at += words.length;
    return true;
  }
}
