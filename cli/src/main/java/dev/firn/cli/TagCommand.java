package dev.firn.cli;

import dev.firn.engine.internal.run.Engine;
import dev.firn.engine.internal.run.Tagging;
import dev.firn.engine.internal.settings.PipelineSettings;
import java.io.PrintWriter;
import java.util.Locale;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "tag",
    description = "Tag every table at the last checkpoint, as one consistent cut.")
final class TagCommand extends PipelineCommand {
  @Parameters(
      paramLabel = "NAME",
      description = "For read --at, and for Trino's FOR VERSION AS OF.")
  String name = "";

  @Option(names = "--drop", description = "Remove the tag, so that its snapshots can expire.")
  boolean drop;

  @Override
  int execute(PipelineSettings settings, PrintWriter out) {
    Engine engine = new Engine(settings);
    if (drop) {
      out.printf(
          Locale.ROOT, "Removed the tag %s from %,d tables.%n", name, engine.dropTag(name).size());
      return ExitStatus.DONE;
    }
    Tagging tagging = engine.tag(name);
    tagging.outside().forEach((table, why) -> warn(table + " is no part of the cut: " + why + "."));
    out.printf(
        Locale.ROOT,
        "Tagged %,d tables as %s, at %s.%n",
        tagging.tagged().size(),
        name,
        tagging.position());
    return ExitStatus.DONE;
  }
}
