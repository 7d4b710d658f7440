package dev.firn.servers;

import dev.firn.servers.process.Commands;
import dev.firn.servers.process.LocalServerException;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** The account that runs PostgreSQL, which refuses root: this user, or {@code nobody} for root. */
final class UnprivilegedUser {
  private static final String NOBODY = "nobody";
  private static final boolean ROOT = Commands.run("id", "-u").equals("0");

  private UnprivilegedUser() {}

  /** A command that runs as the account, untouched by the caller's locale and PG variables. */
  static ProcessBuilder command(Path program, String... arguments) {
    List<String> words = new ArrayList<>();
    if (ROOT) {
      if (Commands.onPath("setpriv").isEmpty()) {
        throw new LocalServerException(
            "PostgreSQL does not run as root. Run as another user, or install setpriv"
                + " (util-linux).");
      }
      // Unlike su, setpriv replaces itself with the program, so signals reach the server.
      String group = Commands.run("id", "-g", NOBODY);
      words.addAll(List.of("setpriv", "--reuid=" + NOBODY, "--regid=" + group, "--clear-groups"));
    }
    words.add(program.toString());
    words.addAll(List.of(arguments));
    var command = new ProcessBuilder(words).directory(new File("/"));
    command.environment().keySet().removeIf(name -> name.startsWith("PG"));
    command.environment().put("LC_ALL", "C");
    return command;
  }

  static void own(Path path) throws IOException {
    if (ROOT) {
      Files.setOwner(
          path, path.getFileSystem().getUserPrincipalLookupService().lookupPrincipalByName(NOBODY));
    }
  }
}
