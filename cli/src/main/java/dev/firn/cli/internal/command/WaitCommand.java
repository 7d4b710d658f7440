package dev.firn.cli.internal.command;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.engine.admin.CompletenessWait;
import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.config.WaitSettings;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** Unlike a {@link PipelineCommand}, it reads only a part of the pipeline file. */
@Command(
    name = "wait",
    description = "Wait until the lake has every transaction up to a time. Needs no source.")
public final class WaitCommand implements Callable<Integer> {
  @Option(
      names = {"-c", "--config"},
      paramLabel = "FILE",
      description = "The pipeline file (default: firn.yaml).")
  Path file = Path.of("firn.yaml");

  @Option(
      names = "--until",
      required = true,
      paramLabel = "TIME|now",
      description = "A time of the source with its zone, such as 2026-01-31T00:00:00Z, or now.")
  String until = "";

  @Option(
      names = "--timeout",
      paramLabel = "TIME",
      description = "Exit with 1 after this long (default: 10m). With 0, look only once.")
  String timeout = "10m";

  @Parameters(
      paramLabel = "TABLE",
      description = "Wait only for these tables, by their names in the lake (default: all).")
  List<String> tables = new ArrayList<>();

  @Spec @Nullable CommandSpec spec;

  @Override
  public Integer call() {
    Optional<Instant> time =
        until.strip().equalsIgnoreCase("now")
            ? Optional.empty()
            : Optional.of(TimeArgument.parse("--until", until));
    Duration limit = limit();
    WaitSettings settings = WaitSettings.load(file, System.getenv());
    try (CompletenessWait wait =
        new CompletenessWait(settings, settings.lake()::open, new LinkedHashSet<>(tables))) {
      Instant reached = wait.await(time, limit);
      requireNonNull(spec).commandLine().getOut().println("Complete through " + reached + ".");
    }
    return ExitStatus.DONE;
  }

  private Duration limit() {
    if (timeout.matches("0+(ms|s|m|h|d)?")) {
      return Duration.ZERO;
    }
    return PipelineFile.parseDuration(timeout)
        .orElseThrow(
            () ->
                new FirnException.BadSettings(
                    "--timeout takes a time with a unit, such as 90s or 10m, not \"%s\"."
                        .formatted(timeout)));
  }
}
