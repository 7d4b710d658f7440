package dev.firn.engine.config;

import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.dataformat.yaml.YAMLFactory;
import com.fasterxml.jackson.dataformat.yaml.YAMLParser;
import dev.firn.catalog.FirnException;
import dev.firn.source.config.ConfigNode;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.yaml.snakeyaml.error.MarkedYAMLException;

/** Reads YAML into {@link ConfigNode}s, with environment variables filled in. */
final class YamlReader {
  /** {@code ${NAME}} or {@code ${NAME:-default}}; a doubled dollar sign stands for itself. */
  private static final Pattern VARIABLE = Pattern.compile("\\$\\$\\{|\\$\\{(\\w+)(?::-([^}]*))?}");

  private final String file;
  private final String content;
  private final YAMLParser parser;
  private final Map<String, String> environment;
  private final Predicate<String> filledKeys;

  private YamlReader(
      String file,
      String content,
      YAMLParser parser,
      Map<String, String> environment,
      Predicate<String> filledKeys) {
    this.file = file;
    this.content = content;
    this.parser = parser;
    this.environment = environment;
    this.filledKeys = filledKeys;
  }

  static ConfigNode read(String file, String text, Map<String, String> environment) {
    return read(file, text, environment, key -> true);
  }

  /**
   * Fills in the variables of only some keys, such as {@code lake.path}. Others need not be set.
   */
  static ConfigNode read(
      String file, String text, Map<String, String> environment, Predicate<String> filledKeys) {
    try (YAMLParser parser = new YAMLFactory().createParser(text)) {
      if (parser.nextToken() == null) {
        throw new ConfigNode(file, 1, "", null).error("is empty. It needs name, source and lake");
      }
      YamlReader reader = new YamlReader(file, text, parser, environment, filledKeys);
      ConfigNode root = reader.node("", reader.line());
      if (parser.nextToken() != null) {
        throw new ConfigNode(file, reader.line(), "", null)
            .error("must hold one pipeline, not several");
      }
      return root;
    } catch (IOException e) {
      // The parser's own message quotes the line, which may hold a password.
      if (e.getCause() instanceof MarkedYAMLException yaml) {
        throw findPasteArtifact(file, text)
            .orElseGet(
                () ->
                    new ConfigNode(file, yaml.getProblemMark().getLine() + 1, "", null)
                        .error("is not valid YAML: " + advice(yaml.getProblem())));
      }
      throw new FirnException.BadSettings(file + " is not valid YAML text.", e);
    }
  }

  /**
   * Finds stray characters from a file that was copied from a web page. The parser would report
   * them at a later line.
   */
  private static Optional<FirnException> findPasteArtifact(String file, String text) {
    List<String> lines = text.lines().toList();
    for (int i = 0; i < lines.size(); i++) {
      ConfigNode line = new ConfigNode(file, i + 1, "", null);
      if (lines.get(i).startsWith("```")) {
        return Optional.of(line.error("has a Markdown fence. Remove that line"));
      }
      if (lines.get(i).matches("[ -]*([\\w-]+:)?\\u00a0.*")) {
        return Optional.of(line.error("has a no-break space. Type a plain one in its place"));
      }
    }
    return Optional.empty();
  }

  /**
   * Turns SnakeYAML's message, its only account of the problem, into advice. The message may quote
   * a part of a secret, so it is never shown.
   */
  private static String advice(String problem) {
    if (problem.contains("TAB")) {
      return "indent with spaces, not tabs";
    }
    if (problem.contains("expected ',' or")) {
      return "inside { } or [ ], a comma or the closing bracket is missing, or a value such as"
          + " ${NAME} needs quotes";
    }
    if (problem.contains("end of stream")) {
      return "a quote is not closed";
    }
    if (problem.matches(".*(<block end>|mapping values|expected ':').*")) {
      return "check the indentation and that a space follows each key's colon, or put the value in"
          + " single quotes";
    }
    return "put a value with special characters in single quotes";
  }

  private ConfigNode node(String path, int line) throws IOException {
    ConfigNode empty = new ConfigNode(file, line, path, null);
    if (parser.isCurrentAlias()) {
      throw empty.error("starts with *, which YAML takes for an alias. Put the value in quotes");
    }
    if (parser.currentToken().isScalarValue() && startsWithLabel()) {
      throw empty.error(
          "starts with ! or &, which YAML takes for a label. Put the value in quotes");
    }
    Object value =
        switch (parser.currentToken()) {
          case START_OBJECT -> mapping(path);
          case START_ARRAY -> list(path);
          case VALUE_NULL -> null;
          default -> filledKeys.test(path) ? substitute(empty, parser.getText()) : parser.getText();
        };
    return new ConfigNode(file, line, path, value);
  }

  private Map<String, ConfigNode> mapping(String path) throws IOException {
    Map<String, ConfigNode> entries = new LinkedHashMap<>();
    while (parser.nextToken() != JsonToken.END_OBJECT) {
      String key = parser.currentName();
      int line = line();
      if (path.equals("source") && key.matches("(?s)(password|url)[:= ].*")) {
        // What follows is the value, which must stay out of the message.
        throw new ConfigNode(file, line, path + "." + key.split("[:= ]", 2)[0], null)
            .error("needs a colon and a space before its value");
      }
      parser.nextToken();
      ConfigNode node = node(path.isEmpty() ? key : path + "." + key, line);
      ConfigNode first = entries.put(key, node);
      if (first != null) {
        throw node.error("is already set on line " + first.line());
      }
    }
    return entries;
  }

  private List<ConfigNode> list(String path) throws IOException {
    List<ConfigNode> elements = new ArrayList<>();
    while (parser.nextToken() != JsonToken.END_ARRAY) {
      elements.add(node(path + "[" + elements.size() + "]", line()));
    }
    return elements;
  }

  private String substitute(ConfigNode place, String text) {
    return VARIABLE
        .matcher(text)
        .replaceAll(
            variable -> {
              String name = variable.group(1);
              String value = name == null ? "${" : environment.get(name);
              if ((value == null || value.isEmpty()) && variable.group(2) != null) {
                value = variable.group(2);
              }
              if (value == null) {
                throw place.error("uses the environment variable " + name + ", which is not set");
              }
              return Matcher.quoteReplacement(value);
            });
  }

  /** The parser drops a tag or an anchor in silence, and with it a value such as a password. */
  private boolean startsWithLabel() {
    int start = content.offsetByCodePoints(0, (int) parser.currentTokenLocation().getCharOffset());
    return content.startsWith("!", start) || content.startsWith("&", start);
  }

  private int line() {
    return parser.currentTokenLocation().getLineNr();
  }
}
