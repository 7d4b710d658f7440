package dev.firn.cli.internal.command;

import dev.firn.cli.internal.output.TextTable;
import dev.firn.cli.internal.service.StatusJson;
import dev.firn.engine.admin.PipelineStatus;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.runtime.IngestEngine;
import java.io.PrintWriter;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "status", description = "Show positions, lag and health. Changes nothing.")
public final class StatusCommand extends PipelineCommand {
  @Option(names = "--json", description = "Print one JSON object.")
  boolean json;

  @Override
  int execute(PipelineSettings settings, PrintWriter out) {
    PipelineStatus status = new IngestEngine(settings).status();
    if (json) {
      out.println(StatusJson.of(status).toPrettyString());
    } else {
      print(status, out);
    }
    return ExitStatus.DONE;
  }

  private static void print(PipelineStatus status, PrintWriter out) {
    out.println("pipeline    " + status.pipeline());
    out.println("health      " + StatusJson.health(status));
    status
        .checkpoint()
        .ifPresent(
            last ->
                out.printf(
                    Locale.ROOT,
                    "checkpoint  %s at %s, %,d s ago%n",
                    last.position(),
                    seconds(last.time()),
                    StatusJson.age(last)));
    status
        .lagBytes()
        .ifPresent(bytes -> out.printf(Locale.ROOT, "lag         %,d bytes of log%n", bytes));
    printNotes(status, out);
    if (!status.tables().isEmpty()) {
      out.println();
      TextTable table =
          new TextTable(List.of("table", "status", "rows", "position", "last commit"), out);
      for (PipelineStatus.TableStatus row : status.tables()) {
        table.add(
            List.of(
                row.name(),
                row.status().label(),
                String.format(Locale.ROOT, "%,d", row.rows()),
                row.position().orElse(""),
                row.committedAt().map(StatusCommand::seconds).orElse("")));
      }
      table.finish();
    }
  }

  /** These come before the list of tables, where a long list cannot bury them. */
  private static void printNotes(PipelineStatus status, PrintWriter out) {
    List<String> notes = new ArrayList<>(status.problems());
    for (PipelineStatus.TableStatus row : status.tables()) {
      if (!row.reason().isEmpty()) {
        notes.add(row.name() + ": " + row.reason());
      }
      row.heldColumns().forEach(held -> notes.add(held.explain(row.source())));
    }
    notes.forEach(line -> out.printf("%n%s%n", TextTable.printable(line)));
  }

  private static String seconds(Instant time) {
    return time.truncatedTo(ChronoUnit.SECONDS).toString();
  }
}
