package dev.firn.mysql.internal.log.reader;

import dev.firn.source.table.TableName;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What a statement in the log does to a table, other than by row events.
 *
 * @param table the table; an empty database or table name matches any
 * @param detail by the kind: the index's name, one of {@link DdlParser#foreignKeyActions}, or why
 *     only a new copy will do
 */
public record StatementEffect(
    Kind kind, TableName table, String detail, List<ColumnClause> clauses) {
  public static final TableName EVERY_TABLE = new TableName("", "");

  /** What the statement does. After each of the last three, the table must be copied again. */
  public enum Kind {
    TRUNCATE,
    ALTER_COLUMNS,
    DROP_INDEX,
    ADD_CASCADE,
    /** Its rows have changed in some other way. */
    UNLOGGED_CHANGE,
    /** It has got another name. */
    RENAMED,
    /** It was created or dropped, or another table was renamed to its name. */
    REPLACED
  }

  /**
   * One part of an {@code ALTER TABLE}.
   *
   * @param name of the column, before the statement
   * @param after the column that it is to follow; empty for the first place, null for no move
   * @param literal the default that an added column is given, if it is a plain number or string
   */
  public record ColumnClause(
      ColumnAction action,
      String name,
      String newName,
      @Nullable String after,
      @Nullable String literal) {
    ColumnClause(ColumnAction action, String name, String newName, @Nullable String after) {
      this(action, name, newName, after, null);
    }
  }

  /** What a clause does to its column. */
  public enum ColumnAction {
    ADD,
    ADD_IF_MISSING,
    DROP,
    REDEFINE,
    RENAME,
    SET_DEFAULT,
    CONVERT_ALL
  }

  StatementEffect(Kind kind, TableName table, String detail) {
    this(kind, table, detail, List.of());
  }

  static StatementEffect unloggedChange(TableName table, String cause) {
    return new StatementEffect(Kind.UNLOGGED_CHANGE, table, cause);
  }

  /** Whether the table's name refers to another table from here on, or to none. */
  public boolean replacesTable() {
    return kind == Kind.RENAMED || kind == Kind.REPLACED;
  }

  /** Whether any row in a whole user database, or in all databases, may have changed. */
  public boolean invalidatesDatabase() {
    return (kind == Kind.UNLOGGED_CHANGE || replacesTable())
        && table.table().isEmpty()
        && !DdlParser.TOOL_DATABASES.contains(table.schema());
  }

  public boolean appliesTo(TableName name) {
    return (table.schema().isEmpty() || table.schema().equals(name.schema()))
        && (table.table().isEmpty() || table.table().equals(name.table()));
  }
}
