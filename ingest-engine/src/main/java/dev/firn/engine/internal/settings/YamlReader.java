package dev.firn.engine.internal.settings;

import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.dataformat.yaml.YAMLFactory;
import com.fasterxml.jackson.dataformat.yaml.YAMLParser;
import dev.firn.catalog.FirnException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.yaml.snakeyaml.error.MarkedYAMLException;

/** Reads YAML into {@link Node}s, with environment variables filled in. */
final class YamlReader {
  /** {@code ${NAME}} or {@code ${NAME:-default}}; a doubled dollar sign stands for itself. */
  private static final Pattern VARIABLE = Pattern.compile("\\$\\$\\{|\\$\\{(\\w+)(?::-([^}]*))?}");

  private final String file;
  private final YAMLParser parser;
  private final Map<String, String> environment;

  private YamlReader(String file, YAMLParser parser, Map<String, String> environment) {
    this.file = file;
    this.parser = parser;
    this.environment = environment;
  }

  static Node read(String file, String text, Map<String, String> environment) {
    try (YAMLParser parser = new YAMLFactory().createParser(text)) {
      if (parser.nextToken() == null) {
        throw new Node(file, 1, "", null).error("is empty. It needs name, source and lake");
      }
      YamlReader reader = new YamlReader(file, parser, environment);
      Node root = reader.node("", reader.line());
      if (parser.nextToken() != null) {
        throw new Node(file, reader.line(), "", null).error("must hold one pipeline, not several");
      }
      return root;
    } catch (IOException e) {
      // The parser's own message quotes the line, which may hold a password.
      if (e.getCause() instanceof MarkedYAMLException yaml) {
        String problem =
            yaml.getProblem().contains("TAB") ? "indent with spaces, not tabs" : yaml.getProblem();
        throw new Node(file, yaml.getProblemMark().getLine() + 1, "", null)
            .error("is not valid YAML: " + problem);
      }
      throw new FirnException.BadSettings(file + " is not valid YAML text.", e);
    }
  }

  private Node node(String path, int line) throws IOException {
    Node empty = new Node(file, line, path, null);
    if (parser.isCurrentAlias()) {
      throw empty.error("starts with *, which YAML takes for an alias. Put the value in quotes");
    }
    Object value =
        switch (parser.currentToken()) {
          case START_OBJECT -> mapping(path);
          case START_ARRAY -> list(path);
          case VALUE_NULL -> null;
          default -> substitute(empty, parser.getText());
        };
    return new Node(file, line, path, value);
  }

  private Map<String, Node> mapping(String path) throws IOException {
    Map<String, Node> entries = new LinkedHashMap<>();
    while (parser.nextToken() != JsonToken.END_OBJECT) {
      String key = parser.currentName();
      int line = line();
      parser.nextToken();
      Node node = node(path.isEmpty() ? key : path + "." + key, line);
      Node first = entries.put(key, node);
      if (first != null) {
        throw node.error("is already set on line " + first.line());
      }
    }
    return entries;
  }

  private List<Node> list(String path) throws IOException {
    List<Node> elements = new ArrayList<>();
    while (parser.nextToken() != JsonToken.END_ARRAY) {
      elements.add(node(path + "[" + elements.size() + "]", line()));
    }
    return elements;
  }

  private String substitute(Node place, String text) {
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

  private int line() {
    return parser.currentTokenLocation().getLineNr();
  }
}
