package dev.firn.cli.internal.command;

import dev.firn.engine.admin.CheckpointTag;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.runtime.IngestEngine;
import java.io.PrintWriter;
import java.util.Locale;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "tag",
    description = "Tag every table at the last checkpoint, as one consistent cut.")
public final class TagCommand extends PipelineCommand {
  @Parameters(
      paramLabel = "NAME",
      description = "For read --at, and for Trino's FOR VERSION AS OF.")
  String name = "";

  @Option(names = "--drop", description = "Remove the tag, so that its snapshots can expire.")
  boolean drop;

  @Override
  int execute(PipelineSettings settings, PrintWriter out) {
    IngestEngine engine = new IngestEngine(settings);
    if (drop) {
      out.printf(
          Locale.ROOT, "Removed the tag %s from %,d tables.%n", name, engine.dropTag(name).size());
      return ExitStatus.DONE;
    }
    CheckpointTag tagging = engine.tag(name);
    tagging
        .inconsistentTables()
        .forEach((table, why) -> warn(table + " is no part of the cut: " + why + "."));
    out.printf(
        Locale.ROOT,
        "Tagged %,d tables as %s, at %s.%n",
        tagging.tagged().size(),
        name,
        tagging.position());
    return ExitStatus.DONE;
  }
}
