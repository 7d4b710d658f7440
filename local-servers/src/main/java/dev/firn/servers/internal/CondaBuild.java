package dev.firn.servers.internal;

import java.nio.file.Path;
import java.util.List;

/**
 * A package of conda-forge.
 *
 * @param spec a name and a version, as in {@code mysql-server=8.4}
 */
record CondaBuild(String spec) implements Build {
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
