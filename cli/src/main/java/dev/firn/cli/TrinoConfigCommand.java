package dev.firn.cli;

import static java.util.stream.Collectors.joining;

import dev.firn.engine.internal.settings.PipelineSettings;
import java.io.PrintWriter;
import java.util.HexFormat;
import picocli.CommandLine.Command;

@Command(name = "trino-config", description = "Print a Trino catalog file that reads the lake.")
final class TrinoConfigCommand extends PipelineCommand {
  @Override
  int execute(PipelineSettings settings, PrintWriter out) {
    out.println(
        "# Save as etc/catalog/"
            + settings.name()
            + ".properties. Trino 480 or later, on this machine.");
    out.println(
        "# Copy sqlite-jdbc-*.jar from Firn's lib folder into Trino's plugin/iceberg folder.");
    settings
        .lake()
        .trinoProperties()
        .forEach((key, value) -> out.println(key + "=" + escape(value)));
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
