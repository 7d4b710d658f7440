package dev.firn.cli.internal.command;

import static java.util.Objects.requireNonNull;

import dev.firn.cli.internal.output.JsonLogProvider;
import dev.firn.cli.internal.output.ProgressDisplay;
import dev.firn.cli.internal.process.TerminationSignals;
import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.engine.runtime.SessionOutcome;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** A command that works on the pipeline of a file. */
abstract class PipelineCommand implements Callable<Integer> {
  @Option(
      names = {"-c", "--config"},
      paramLabel = "FILE",
      description = "The pipeline file (default: firn.yaml).")
  Path file = Path.of("firn.yaml");

  @Spec @Nullable CommandSpec spec;

  /** Returns the exit status. */
  abstract int execute(PipelineSettings settings, PrintWriter out) throws IOException;

  @Override
  public final Integer call() throws IOException {
    return execute(
        PipelineFile.load(file, System.getenv()), requireNonNull(spec).commandLine().getOut());
  }

  /** Runs a writing command with a progress display, and has SIGTERM and SIGINT stop it cleanly. */
  final <T> T runWriting(PipelineSettings settings, Function<IngestEngine, T> command) {
    IngestEngine engine = new IngestEngine(settings);
    TerminationSignals.onTermination(engine.control()::stop);
    ProgressDisplay progress = ProgressDisplay.start(engine.control().activity());
    try {
      return command.apply(engine);
    } finally {
      progress.close();
    }
  }

  /** Prints how a sync ended, and returns its exit status. */
  final int report(PipelineSettings settings, SessionOutcome outcome, PrintWriter out) {
    out.println(outcome.describe(settings.name()));
    return reportProblems(outcome);
  }

  /** Warns of what a sync has left undone, and returns its exit status. */
  final int reportProblems(SessionOutcome outcome) {
    outcome.parked().forEach((table, reason) -> warn(table + " is parked. " + reason));
    if (outcome.stopped()) {
      return reportStopped();
    }
    return outcome.parked().isEmpty() ? ExitStatus.DONE : ExitStatus.NEEDS_DECISION;
  }

  /** Says that a signal has cut the command short, and returns the exit status for that. */
  final int reportStopped() {
    warn("Stopped by a signal. Nothing is lost; the next sync goes on from here.");
    return ExitStatus.OUTSIDE_FAILURE;
  }

  final void warn(String message) {
    if (JsonLogProvider.isEnabled()) {
      LoggerFactory.getLogger(getClass()).warn(message);
    } else {
      requireNonNull(spec).commandLine().getErr().println("firn: " + message);
    }
  }
}
