package dev.firn.mysql.internal.sql;

import dev.firn.source.table.TableName;
import java.util.HexFormat;

/** Builds SQL in which users' names and values stay text. */
public final class MySqlQuoting {
  private MySqlQuoting() {}

  public static String identifier(String identifier) {
    return '`' + identifier.replace("`", "``") + '`';
  }

  public static String identifier(TableName table) {
    return identifier(table.schema()) + "." + identifier(table.table());
  }

  /** Firn's sessions take backslashes as escapes, and UTF-8. */
  public static String literal(String text) {
    return "'" + text.replace("\\", "\\\\").replace("'", "''").replace("\0", "\\0") + "'";
  }

  public static String hexLiteral(byte[] bytes) {
    return "X'" + HexFormat.of().formatHex(bytes) + "'";
  }
}
