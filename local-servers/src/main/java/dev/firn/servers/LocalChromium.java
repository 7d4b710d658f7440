package dev.firn.servers;

import dev.firn.servers.process.Commands;
import dev.firn.servers.process.LocalServerException;
import dev.firn.servers.process.Loopback;
import dev.firn.servers.process.ServerFolder;
import dev.firn.servers.process.ServerProcess;
import dev.firn.servers.programs.DebianBuild;
import dev.firn.servers.programs.MissingProgram;
import dev.firn.servers.programs.ServerProgram;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** A headless browser that can reach only loopback, and is driven by the DevTools protocol. */
public final class LocalChromium implements AutoCloseable {
  private static final ServerProgram CHROMIUM =
      new ServerProgram(
          "Chromium",
          "chromium",
          "FIRN_CHROMIUM",
          ServerProgram.NO_IMAGE,
          new DebianBuild(
              "chromium",
              List.of("chromium", "chromium-common"),
              Map.of("chromium", "exec \"$root/usr/lib/chromium/chromium\" \"$@\"")),
          file -> true);
  private static final List<String> OPTIONS =
      List.of(
          "--headless",
          "--disable-gpu",
          "--disable-quic",
          "--no-first-run",
          "--disable-background-networking",
          "--disable-component-update",
          "--disable-sync",
          "--no-proxy-server",
          "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE " + Loopback.HOST);
  private static final Duration START_TIMEOUT = Duration.ofMinutes(2);

  private final ServerFolder workspace;
  private final int port;

  private LocalChromium(ServerFolder workspace, int port) {
    this.workspace = workspace;
    this.port = port;
  }

  /** Starts an installed Chromium or Chrome, else Debian's. */
  public static LocalChromium start() {
    Path executable =
        Stream.of("chromium-browser", "google-chrome")
            .filter(name -> !System.getenv().containsKey(CHROMIUM.variable()))
            .flatMap(name -> Commands.onPath(name).stream())
            .findFirst()
            .or(CHROMIUM::find)
            .orElseThrow();
    return ServerFolder.startIn("chromium", workspace -> launch(executable, workspace));
  }

  /** The port of the DevTools protocol, on loopback. */
  public int port() {
    return port;
  }

  @Override
  public void close() {
    workspace.close();
  }

  private static LocalChromium launch(Path executable, ServerFolder workspace) throws IOException {
    int port = Loopback.freePort();
    List<String> options = new ArrayList<>(OPTIONS);
    options.add("--remote-debugging-port=" + port);
    options.add("--user-data-dir=" + workspace.folder().resolve("profile"));
    if (System.getProperty("user.name").equals("root")) {
      options.add("--no-sandbox");
    }
    ServerProcess browser =
        workspace.launch("Chromium", Commands.of(executable, options, "about:blank"), "TERM");
    try {
      browser.await(START_TIMEOUT, () -> Loopback.listens(port));
    } catch (LocalServerException e) {
      String log = browser.log();
      if (log.contains("No usable sandbox") || log.contains("SUID sandbox helper")) {
        throw MissingProgram.missing(
            "Chromium has no sandbox on this machine. Install chromium and chromium-sandbox.");
      }
      throw e;
    }
    return new LocalChromium(workspace, port);
  }
}
