package dev.firn.servers.programs;

import dev.firn.servers.process.LocalServerException;
import java.io.IOException;
import java.nio.file.Path;

/** Programs that can be fetched into a folder, without root. */
interface ProgramBuild {
  /** The name of its folder in the {@link ProgramCache}. */
  String name();

  /**
   * Fills a folder that does not exist yet, so that its {@code bin} has the executables.
   *
   * @param searchPath where to look for the package manager
   * @throws LocalServerException with a clause that says why it cannot be had
   */
  void install(Path home, String searchPath) throws IOException;
}
