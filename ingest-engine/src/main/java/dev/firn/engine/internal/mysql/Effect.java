package dev.firn.engine.internal.mysql;

import dev.firn.engine.internal.source.TableName;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What a statement in the log does to a table, other than by row events.
 *
 * @param table an empty part of its name stands for any
 * @param detail by the kind: the index's name, one of {@link ForeignKeys#actions}, or why only a
 *     new copy will do
 */
record Effect(Kind kind, TableName table, String detail, List<Clause> clauses) {
  static final TableName EVERY_TABLE = new TableName("", "");
  static final String REPLACED = "another table has taken its name";
  static final String RENAMED = "it was renamed, and another table may have taken its name";

  /** What is to be done about it. */
  enum Kind {
    TRUNCATE,
    ALTER_COLUMNS,
    DROP_INDEX,
    ADD_CASCADE,
    SPOIL
  }

  /**
   * One part of an {@code ALTER TABLE}.
   *
   * @param name of the column, before the statement
   * @param after the column that it is to follow; empty for the first place, null for no move
   * @param literal the default that an added column is given, if it is a plain number or string
   */
  record Clause(
      Action action,
      String name,
      String newName,
      @Nullable String after,
      @Nullable String literal) {
    Clause(Action action, String name, String newName, @Nullable String after) {
      this(action, name, newName, after, null);
    }
  }

  /** What a clause does to its column. */
  enum Action {
    ADD,
    ADD_IF_MISSING,
    DROP,
    REDEFINE,
    RENAME,
    SET_DEFAULT,
    CONVERT_ALL
  }

  static Effect spoiling(TableName table, String cause) {
    return new Effect(Kind.SPOIL, table, cause, List.of());
  }

  /** Whether the name stands for another table from here on, or for none. */
  boolean replacesTable() {
    return kind == Kind.SPOIL && (detail.equals(REPLACED) || detail.equals(RENAMED));
  }

  /** Whether any rows of a whole database of the users, or of all, may have changed. */
  boolean spoilsDatabase() {
    return kind == Kind.SPOIL
        && table.table().isEmpty()
        && !Statements.TOOLS_DATABASES.contains(table.schema());
  }

  boolean concerns(TableName name) {
    return (table.schema().isEmpty() || table.schema().equals(name.schema()))
        && (table.table().isEmpty() || table.table().equals(name.table()));
  }
}
