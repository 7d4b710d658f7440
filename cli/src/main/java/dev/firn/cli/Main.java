package dev.firn.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.cli.internal.command.AckCommand;
import dev.firn.cli.internal.command.ChangesCommand;
import dev.firn.cli.internal.command.CheckCommand;
import dev.firn.cli.internal.command.DetachCommand;
import dev.firn.cli.internal.command.ExitStatus;
import dev.firn.cli.internal.command.InitCommand;
import dev.firn.cli.internal.command.MaintainCommand;
import dev.firn.cli.internal.command.ReadCommand;
import dev.firn.cli.internal.command.RecopyCommand;
import dev.firn.cli.internal.command.RunCommand;
import dev.firn.cli.internal.command.ServeCommand;
import dev.firn.cli.internal.command.StatusCommand;
import dev.firn.cli.internal.command.SyncCommand;
import dev.firn.cli.internal.command.TagCommand;
import dev.firn.cli.internal.command.TrinoConfigCommand;
import dev.firn.cli.internal.command.VerifyCommand;
import dev.firn.cli.internal.command.WaitCommand;
import dev.firn.cli.internal.output.JsonLogProvider;
import java.io.BufferedWriter;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.OutputStreamWriter;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.util.Objects;
import org.slf4j.LoggerFactory;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.ScopeType;

/** The entry point. Results go to standard output, progress and logs to standard error. */
@Command(
    name = "firn",
    description = "Keeps Apache Iceberg tables equal to an operational database.",
    versionProvider = Main.Version.class,
    synopsisSubcommandLabel = "COMMAND",
    subcommands = {
      InitCommand.class,
      CheckCommand.class,
      SyncCommand.class,
      RunCommand.class,
      StatusCommand.class,
      WaitCommand.class,
      VerifyCommand.class,
      ReadCommand.class,
      ChangesCommand.class,
      AckCommand.class,
      TagCommand.class,
      MaintainCommand.class,
      RecopyCommand.class,
      DetachCommand.class,
      ServeCommand.class,
      TrinoConfigCommand.class
    },
    exitCodeListHeading = "%nExit status:%n",
    exitCodeList = {
      "0:done",
      "1:an outside failure; a retry may help",
      "2:bad usage or settings",
      "3:a person must decide: a gap in the log, a parked table, an expired snapshot",
      "4:verify found differences"
    })
final class Main {
  @Option(
      names = {"-h", "--help"},
      usageHelp = true,
      scope = ScopeType.INHERIT,
      description = "Show this help.")
  boolean help;

  @Option(
      names = {"-V", "--version"},
      versionHelp = true,
      description = "Show the version.")
  boolean version;

  /** How the log is written. */
  enum LogFormat {
    TEXT,
    JSON
  }

  private Main() {}

  @Option(
      names = "--log-format",
      paramLabel = "FORMAT",
      scope = ScopeType.INHERIT,
      description = "text (the default), or json for an object a line.")
  void logFormat(LogFormat format) {
    if (format == LogFormat.JSON) {
      JsonLogProvider.enable();
    }
  }

  public static void main(String[] arguments) {
    // Names and values are Unicode whatever the locale, as the lake has them.
    System.setErr(new PrintStream(new FileOutputStream(FileDescriptor.err), true, UTF_8));
    PrintWriter out =
        new PrintWriter(
            new BufferedWriter(
                new OutputStreamWriter(new FileOutputStream(FileDescriptor.out), UTF_8), 1 << 16));
    int status;
    try {
      status = execute(arguments, out, new PrintWriter(System.err, true, UTF_8));
    } catch (OutOfMemoryError e) {
      System.err.println(
          "firn: The heap is too small for this work. Nothing is lost. Raise it with"
              + " FIRN_OPTS=-Xmx…");
      status = ExitStatus.OUTSIDE_FAILURE;
    }
    out.flush();
    System.exit(status);
  }

  static int execute(String[] arguments, PrintWriter out, PrintWriter err) {
    return new CommandLine(new Main())
        .setOut(out)
        .setErr(err)
        .setExpandAtFiles(false)
        .setCaseInsensitiveEnumValuesAllowed(true)
        .setExecutionExceptionHandler((failure, command, parsed) -> report(failure, err))
        .execute(arguments);
  }

  private static int report(Exception failure, PrintWriter err) {
    if (JsonLogProvider.isEnabled()) {
      boolean explained = failure instanceof FirnException;
      LoggerFactory.getLogger(Main.class)
          .error(Failures.describe(failure), explained ? null : failure);
      return explained ? ExitStatus.of((FirnException) failure) : ExitStatus.OUTSIDE_FAILURE;
    }
    if (failure instanceof FirnException explained) {
      err.println("firn: " + explained.getMessage());
      if (System.getenv("FIRN_DEBUG") != null) {
        failure.printStackTrace(err);
      }
      return ExitStatus.of(explained);
    }
    err.println(
        "firn: This is a fault in Firn. What was committed is intact. Please report the"
            + " following.");
    failure.printStackTrace(err);
    return ExitStatus.OUTSIDE_FAILURE;
  }

  static final class Version implements CommandLine.IVersionProvider {
    @Override
    public String[] getVersion() {
      return new String[] {
        "firn "
            + Objects.requireNonNullElse(
                Main.class.getPackage().getImplementationVersion(), "(not packaged)")
      };
    }
  }
}
