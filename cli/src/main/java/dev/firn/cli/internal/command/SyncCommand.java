package dev.firn.cli.internal.command;

import dev.firn.catalog.FirnException;
import dev.firn.cli.internal.output.SyncJson;
import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.context.PipelineActivity;
import dev.firn.engine.runtime.SessionOutcome;
import java.io.PrintWriter;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "sync", description = "Catch up to where the source's log ends now, then exit.")
public final class SyncCommand extends PipelineCommand {
  @Option(
      names = "--snapshot-only",
      description = "Copy the tables that need it, and read no changes.")
  boolean snapshotOnly;

  @Option(
      names = "--for",
      paramLabel = "TIME",
      description =
          "Stop at the first commit after this long, such as 4m. The next sync goes on from there.")
  @Nullable String budget;

  @Option(names = "--json", description = "Print what it did to each table, as one JSON object.")
  boolean json;

  private record Finished(SessionOutcome outcome, PipelineActivity activity) {}

  @Override
  int execute(PipelineSettings settings, PrintWriter out) {
    Optional<Duration> limit =
        budget == null ? Optional.empty() : PipelineFile.parseDuration(budget);
    if (budget != null && limit.isEmpty()) {
      throw new FirnException.BadSettings(
          "--for takes a time with a unit, such as 90s or 4m, not \"" + budget + "\".");
    }
    Finished sync =
        runWriting(
            settings,
            engine -> {
              limit.ifPresent(engine::finishWithin);
              return new Finished(
                  snapshotOnly ? engine.copyOnly() : engine.sync(), engine.control().activity());
            });
    if (!json) {
      return report(settings, sync.outcome, out);
    }
    out.println(SyncJson.of(settings.name(), sync.outcome, sync.activity).toPrettyString());
    return reportProblems(sync.outcome);
  }
}
