package dev.firn.servers.programs;

import dev.firn.servers.process.Commands;
import java.nio.file.Path;
import java.util.List;

/**
 * A package of conda-forge.
 *
 * @param spec a name and a version, as in {@code mysql-server=8.4}
 */
public record CondaBuild(String spec) implements ProgramBuild {
  @Override
  public String name() {
    return spec.replace('=', '-');
  }

  @Override
  public void install(Path home, String searchPath) {
    Commands.run(
        Commands.of(
            Commands.packageManager("micromamba", searchPath),
            List.of("create", "--yes", "--quiet", "--prefix=" + home),
            "--override-channels",
            "--channel=conda-forge",
            spec));
  }
}
