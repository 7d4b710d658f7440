package dev.firn.cli.internal.command;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(
    name = "init",
    description = "Write a commented pipeline file from a database. Changes nothing in it.")
public final class InitCommand implements Callable<Integer> {
  @Parameters(
      paramLabel = "URL",
      description =
          "Such as postgresql://app@127.0.0.1:5432/shop, or a mysql:// or mongodb:// URL.")
  String url = "";

  @Option(
      names = {"-c", "--config"},
      paramLabel = "FILE",
      description = "The file to write (default: firn.yaml).")
  Path file = Path.of("firn.yaml");

  @Option(
      names = "--name",
      paramLabel = "NAME",
      description = "The pipeline's name (default: the database's).")
  @Nullable String name;

  @Option(
      names = "--publication",
      paramLabel = "NAME",
      description =
          "Follow the tables of this PostgreSQL publication, for a role that does not own them.")
  @Nullable String publication;

  @Spec @Nullable CommandSpec spec;

  @Override
  public Integer call() {
    if (Files.exists(file, LinkOption.NOFOLLOW_LINKS)) {
      throw new FirnException.BadSettings(
          file + " exists, and was left as it is. Remove it, or name another with -c FILE.");
    }
    StarterFile starter =
        new StarterFile(url, Optional.ofNullable(name), Optional.ofNullable(publication));
    String text = starter.generate(file, System.getenv());
    try {
      Files.writeString(file, text, StandardOpenOption.CREATE_NEW);
    } catch (IOException e) {
      throw new FirnException.BadSettings(
          "Cannot write " + file + ": " + Failures.describe(e) + ".", e);
    }
    PrintWriter out = requireNonNull(spec).commandLine().getOut();
    out.println(
        "Wrote "
            + file
            + ". Look it over; firn check tests it, and firn run follows the database.");
    for (String variable : starter.variablesToSet()) {
      out.println("A secret of the URL is not in the file. Set " + variable + " to it first.");
    }
    return ExitStatus.DONE;
  }
}
