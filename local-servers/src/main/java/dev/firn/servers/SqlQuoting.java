package dev.firn.servers;

/** Standard SQL quoting, which PostgreSQL and Trino share. */
final class SqlQuoting {
  private SqlQuoting() {}

  static String identifier(String name) {
    return '"' + name.replace("\"", "\"\"") + '"';
  }

  static String literal(String value) {
    return "'" + value.replace("'", "''") + "'";
  }
}
