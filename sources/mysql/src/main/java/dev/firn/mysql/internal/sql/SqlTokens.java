package dev.firn.mysql.internal.sql;

import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.function.BiFunction;
import java.util.stream.IntStream;

/** The tokens of a SQL statement, without its comments, and a cursor over them. */
public final class SqlTokens {
  /** A token. A quoted one is never a keyword. */
  public record Token(String text, char quote) {
    public boolean is(String word) {
      return quote == 0 && text.equalsIgnoreCase(word);
    }
  }

  private static final Token END = new Token("", '\0');

  private final List<Token> all;
  private int at;

  private SqlTokens(List<Token> all) {
    this.all = all;
  }

  /**
   * Splits a statement into tokens.
   *
   * @param escapes whether a backslash in a string escapes
   */
  public static SqlTokens of(String sql, boolean escapes) {
    List<Token> all = new ArrayList<>();
    int at = 0;
    while (at < sql.length()) {
      char first = sql.charAt(at);
      int start = at++;
      if (first == '`' || first == '"' || first == '\'') {
        at = readQuoted(sql, start, escapes && first != '`', all);
      } else if (sql.startsWith("/*!", start) || sql.startsWith("/*M!", start)) {
        // The server has run what such a comment holds. Others it writes as plain comments.
        at = sql.indexOf('!', start) + 1;
        while (at < sql.length() && Character.isDigit(sql.charAt(at))) {
          at++;
        }
      } else if (sql.startsWith("/*", start)) {
        at = indexPast(sql, "*/", start + 2);
      } else if (sql.startsWith("*/", start)) {
        at++;
      } else if (first == '#'
          || (sql.startsWith("--", start)
              && (start + 2 == sql.length() || sql.charAt(start + 2) <= ' '))) {
        at = indexPast(sql, "\n", start);
      } else if (first > ' ') {
        while (isInWord(first) && at < sql.length() && isInWord(sql.charAt(at))) {
          at++;
        }
        all.add(new Token(sql.substring(start, at), '\0'));
      }
    }
    return new SqlTokens(all);
  }

  /** A second cursor over the remaining tokens, which does not move this one. */
  public SqlTokens remaining() {
    return new SqlTokens(all.subList(Math.min(at, all.size()), all.size()));
  }

  public boolean hasNext() {
    return at < all.size();
  }

  public Token peek() {
    return hasNext() ? all.get(at) : END;
  }

  public String next() {
    String text = peek().text;
    at++;
    return text;
  }

  /** Consumes these words if they come next. */
  public boolean accept(String... words) {
    boolean found = matches(at, words);
    at += found ? words.length : 0;
    return found;
  }

  /** Consumes the next word if it is one of these. */
  public boolean acceptAny(String... words) {
    return Arrays.stream(words).anyMatch(word -> accept(word));
  }

  /** Whether these words come anywhere further on. */
  public boolean containsAhead(String... words) {
    return IntStream.range(at, all.size()).anyMatch(index -> matches(index, words));
  }

  /** Moves past these words, if they come outside any parentheses. */
  public boolean skipPast(String... words) {
    int depth = 0;
    for (int index = at; index < all.size(); index++) {
      if (depth == 0 && matches(index, words)) {
        at = index + words.length;
        return true;
      }
      depth += all.get(index).is("(") ? 1 : all.get(index).is(")") ? -1 : 0;
    }
    return false;
  }

  /**
   * The rest, split at the commas outside parentheses. It ends at a parenthesis that it has not
   * opened.
   */
  public List<SqlTokens> splitAtCommas() {
    List<SqlTokens> parts = new ArrayList<>();
    int start = Math.min(at, all.size());
    int depth = 0;
    for (at = start; hasNext() && !(depth == 0 && peek().is(")")); at++) {
      depth += peek().is("(") ? 1 : peek().is(")") ? -1 : 0;
      if (depth == 0 && peek().is(",")) {
        parts.add(new SqlTokens(all.subList(start, at)));
        start = at + 1;
      }
    }
    parts.add(new SqlTokens(all.subList(start, at++)));
    return parts;
  }

  /** A table's name, with or without its database. */
  public TableName nextTableName(
      String database, BiFunction<String, String, TableName> normalizer) {
    String first = next();
    return accept(".") ? normalizer.apply(first, next()) : normalizer.apply(database, first);
  }

  /**
   * A list of names in parentheses, in lower case. The opening one may have been consumed already.
   */
  public List<String> nextNameList() {
    accept("(");
    return splitAtCommas().stream().map(name -> name.next().toLowerCase(Locale.ROOT)).toList();
  }

  private boolean matches(int index, String[] words) {
    return index + words.length <= all.size()
        && IntStream.range(0, words.length).allMatch(i -> all.get(index + i).is(words[i]));
  }

  private static boolean isInWord(char c) {
    return c >= 0x80 || c == '_' || c == '$' || Character.isLetterOrDigit(c);
  }

  private static int indexPast(String sql, String end, int from) {
    int found = sql.indexOf(end, from);
    return found < 0 ? sql.length() : found + end.length();
  }

  private static int readQuoted(String sql, int start, boolean escapes, List<Token> all) {
    char quote = sql.charAt(start);
    StringBuilder text = new StringBuilder();
    int at = start + 1;
    while (at < sql.length()) {
      char c = sql.charAt(at++);
      if (c == quote && (at == sql.length() || sql.charAt(at) != quote)) {
        break;
      }
      if ((c == quote || (c == '\\' && escapes)) && at < sql.length()) {
        c = sql.charAt(at++);
        int special = "0nrtbZ".indexOf(c);
        c = special < 0 ? c : "\0\n\r\t\b\032".charAt(special);
      }
      text.append(c);
    }
    all.add(new Token(text.toString(), quote));
    return at;
  }
}
