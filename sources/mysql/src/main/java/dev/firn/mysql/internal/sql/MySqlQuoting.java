package dev.firn.mysql.internal.sql;

import dev.firn.source.table.TableName;
import java.util.HexFormat;

/** Quotes names and values for MySQL, so that they are never read as SQL. */
public final class MySqlQuoting {
  private MySqlQuoting() {}

  public static String identifier(String identifier) {
    return '`' + identifier.replace("`", "``") + '`';
  }

  public static String identifier(TableName table) {
    return identifier(table.schema()) + "." + identifier(table.table());
  }

  /** A string literal for Firn's sessions, which use UTF-8 and take backslashes as escapes. */
  public static String literal(String text) {
    return "'" + text.replace("\\", "\\\\").replace("'", "''").replace("\0", "\\0") + "'";
  }

  public static String hexLiteral(byte[] bytes) {
    return "X'" + HexFormat.of().formatHex(bytes) + "'";
  }
}
