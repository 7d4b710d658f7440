package dev.firn.engine.internal.mysql;

import dev.firn.engine.internal.source.TableName;
import java.util.HexFormat;

/** Builds SQL in which users' names and values stay text. */
final class Sql {
  private Sql() {}

  static String name(String identifier) {
    return '`' + identifier.replace("`", "``") + '`';
  }

  static String name(TableName table) {
    return name(table.schema()) + "." + name(table.table());
  }

  /** Firn's sessions take backslashes as escapes, and UTF-8. */
  static String literal(String text) {
    return "'" + text.replace("\\", "\\\\").replace("'", "''").replace("\0", "\\0") + "'";
  }

  static String hex(byte[] bytes) {
    return "X'" + HexFormat.of().formatHex(bytes) + "'";
  }
}
