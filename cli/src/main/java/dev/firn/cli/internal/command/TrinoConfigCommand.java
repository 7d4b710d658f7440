package dev.firn.cli.internal.command;

import static java.util.stream.Collectors.joining;

import dev.firn.engine.config.HttpSettings;
import dev.firn.engine.config.PipelineSettings;
import java.io.PrintWriter;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "trino-config", description = "Print a Trino catalog file that reads the lake.")
public final class TrinoConfigCommand extends PipelineCommand {
  @Option(
      names = "--direct",
      description = "Read an embedded lake's own catalog, even though the file has http.")
  boolean direct;

  @Override
  int execute(PipelineSettings settings, PrintWriter out) {
    Map<String, String> properties = new LinkedHashMap<>(settings.lake().trinoProperties());
    boolean embedded = settings.lake().folder().isPresent();
    Optional<HttpSettings> http =
        embedded && !direct ? settings.service().http() : Optional.empty();
    out.println(
        "# Save as etc/catalog/"
            + settings.name()
            + ".properties. Trino 480 or later"
            + (embedded ? ", with the lake's folder at the same path." : "."));
    if (http.isPresent()) {
      out.println("# It reads through firn run or firn serve, so one of them must be running.");
      properties.keySet().removeIf(key -> key.startsWith("iceberg.jdbc-catalog."));
      properties.put("iceberg.catalog.type", "rest");
      properties.put("iceberg.rest-catalog.uri", http.get() + "/iceberg");
      if (http.get().token().isPresent()) {
        out.println("# Give Trino http.token in the environment variable FIRN_TOKEN.");
        properties.put("iceberg.rest-catalog.security", "OAUTH2");
        properties.put("iceberg.rest-catalog.oauth2.token", "${ENV:FIRN_TOKEN}");
      }
    } else if (embedded) {
      out.println(
          "# Copy sqlite-jdbc-*.jar from Firn's lib folder into Trino's plugin/iceberg folder.");
    }
    properties.forEach((key, value) -> out.println(key + "=" + escape(value)));
    return ExitStatus.DONE;
  }

  /** A properties file is read as Latin-1, with backslash escapes. */
  private static String escape(String value) {
    return value
        .chars()
        .mapToObj(
            c ->
                c < ' ' || c > '~' || c == '\\'
                    ? "\\u" + HexFormat.of().toHexDigits((char) c)
                    : Character.toString(c))
        .collect(joining());
  }
}
