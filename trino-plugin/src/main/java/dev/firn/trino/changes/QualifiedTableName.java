package dev.firn.trino.changes;

import io.trino.spi.connector.SchemaTableName;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * {@code schema.table} as SQL writes it, where a part with a dot, comma, quote or space is in
 * double quotes. Both parts are kept with their quotes.
 */
record QualifiedTableName(String schema, String table) {
  private static final String PART = "(\"(?:[^\"]++|\"\")++\"|[^\".,\\s]++)";
  private static final Pattern NAME = Pattern.compile("\\s*+" + PART + "\\." + PART + "\\s*+");
  private static final String ANY = "*";

  static Optional<QualifiedTableName> parse(String text) {
    return parseList(text).filter(names -> names.size() == 1).map(names -> names.get(0));
  }

  /** One or more names with commas between them. Empty if the text is anything else. */
  static Optional<List<QualifiedTableName>> parseList(String text) {
    List<QualifiedTableName> names = new ArrayList<>();
    Matcher name = NAME.matcher(text);
    while (name.lookingAt()) {
      names.add(new QualifiedTableName(name.group(1), name.group(2)));
      if (name.end() == text.length()) {
        return Optional.of(names);
      }
      if (text.charAt(name.end()) != ',') {
        break;
      }
      name.region(name.end() + 1, text.length());
    }
    return Optional.empty();
  }

  /** The name as Trino has it: without quotes, and in lower case. */
  SchemaTableName resolve() {
    return new SchemaTableName(unquoted(schema), unquoted(table));
  }

  /** Whether it names the table, where a part that is {@code *} stands for any. */
  boolean matches(SchemaTableName name) {
    return (schema.equals(ANY) || unquoted(schema).equals(name.getSchemaName()))
        && (table.equals(ANY) || unquoted(table).equals(name.getTableName()));
  }

  /** Whether a part looks like a pattern that {@link #matches} does not know. */
  boolean hasPartialWildcard() {
    return List.of(schema, table).stream()
        .anyMatch(part -> part.contains(ANY) && !part.equals(ANY) && !part.startsWith("\""));
  }

  private static String unquoted(String part) {
    String name =
        part.startsWith("\"") ? part.substring(1, part.length() - 1).replace("\"\"", "\"") : part;
    return name.toLowerCase(Locale.ENGLISH);
  }
}
