package dev.firn.cli;

import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.engine.internal.run.Checkpoint;
import dev.firn.engine.internal.run.Engine;
import dev.firn.engine.internal.run.Status;
import dev.firn.engine.internal.settings.PipelineSettings;
import java.io.PrintWriter;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "status", description = "Show positions, lag and health. Changes nothing.")
final class StatusCommand extends PipelineCommand {
  @Option(names = "--json", description = "Print one JSON object.")
  boolean json;

  @Override
  int execute(PipelineSettings settings, PrintWriter out) {
    Status status = new Engine(settings).status();
    if (json) {
      out.println(toJson(status).toPrettyString());
    } else {
      print(status, out);
    }
    return ExitStatus.DONE;
  }

  private static void print(Status status, PrintWriter out) {
    out.println("pipeline    " + status.pipeline());
    out.println("health      " + health(status));
    status
        .checkpoint()
        .ifPresent(
            last ->
                out.printf(
                    Locale.ROOT,
                    "checkpoint  %s at %s, %,d s ago%n",
                    last.position(),
                    seconds(last.time()),
                    age(last)));
    status
        .lagBytes()
        .ifPresent(bytes -> out.printf(Locale.ROOT, "lag         %,d bytes of log%n", bytes));
    if (!status.tables().isEmpty()) {
      out.println();
      TextTable table =
          new TextTable(List.of("table", "status", "rows", "position", "last commit"), out);
      for (Status.TableStatus row : status.tables()) {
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
    Stream.concat(
            status.problems().stream(),
            status.tables().stream()
                .filter(row -> !row.reason().isEmpty())
                .map(row -> row.name() + ": " + row.reason()))
        .forEach(line -> out.printf("%n%s%n", TextTable.printable(line)));
  }

  private static ObjectNode toJson(Status status) {
    ObjectNode json =
        JsonNodeFactory.instance
            .objectNode()
            .put("pipeline", status.pipeline())
            .put("health", health(status));
    json.put("position", status.checkpoint().map(Checkpoint::position).orElse(null));
    json.put(
        "checkpointed_at", status.checkpoint().map(last -> last.time().toString()).orElse(null));
    json.put("checkpoint_age_seconds", status.checkpoint().map(StatusCommand::age).orElse(null));
    json.put("lag_bytes", status.lagBytes().stream().boxed().findAny().orElse(null));
    status.problems().forEach(json.putArray("problems")::add);
    ArrayNode tables = json.putArray("tables");
    for (Status.TableStatus table : status.tables()) {
      tables
          .addObject()
          .put("table", table.name())
          .put("source_schema", table.source().schema())
          .put("source_table", table.source().table())
          .put("status", table.status().label())
          .put("reason", table.reason().isEmpty() ? null : table.reason())
          .put("position", table.position().orElse(null))
          .put("rows", table.rows())
          .put("committed_at", table.committedAt().map(Instant::toString).orElse(null));
    }
    return json;
  }

  private static String health(Status status) {
    return status.health().name().toLowerCase(Locale.ROOT).replace('_', '-');
  }

  private static long age(Checkpoint checkpoint) {
    return Duration.between(checkpoint.time(), Instant.now()).toSeconds();
  }

  private static String seconds(Instant time) {
    return time.truncatedTo(ChronoUnit.SECONDS).toString();
  }
}
