package dev.firn.servers;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.servers.process.Commands;
import dev.firn.servers.process.LocalServerException;
import dev.firn.servers.process.Loopback;
import dev.firn.servers.process.ServerFolder;
import dev.firn.servers.programs.DebianBuild;
import dev.firn.servers.programs.MissingProgram;
import dev.firn.servers.programs.ServerProgram;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** A headless browser that can reach only loopback. */
public final class LocalChromium {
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
          "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE " + Loopback.HOST,
          "--virtual-time-budget=1000",
          "--dump-dom");

  private final Path executable;

  private LocalChromium(Path executable) {
    this.executable = executable;
  }

  /** An installed Chromium or Chrome, else Debian's. */
  public static LocalChromium find() {
    return new LocalChromium(
        Stream.of("chromium-browser", "google-chrome")
            .filter(name -> !System.getenv().containsKey(CHROMIUM.variable()))
            .flatMap(name -> Commands.onPath(name).stream())
            .findFirst()
            .or(CHROMIUM::find)
            .orElseThrow());
  }

  /** The page's HTML once its scripts have run. */
  public String render(String url) {
    try (ServerFolder workspace = ServerFolder.create("chromium")) {
      List<String> options = new ArrayList<>(OPTIONS);
      options.add("--user-data-dir=" + workspace.folder().resolve("profile"));
      if (System.getProperty("user.name").equals("root")) {
        options.add("--no-sandbox");
      }
      Path log = workspace.folder().resolve("log");
      Process browser = Commands.of(executable, options, url).redirectError(log.toFile()).start();
      String page = new String(browser.getInputStream().readAllBytes(), UTF_8);
      if (browser.onExit().join().exitValue() == 0) {
        return page;
      }
      String errors = new String(Files.readAllBytes(log), UTF_8);
      if (errors.contains("No usable sandbox") || errors.contains("SUID sandbox helper")) {
        throw MissingProgram.missing(
            "Chromium has no sandbox on this machine. Install chromium and chromium-sandbox.");
      }
      throw new LocalServerException("Chromium failed:\n" + errors);
    } catch (IOException e) {
      throw new LocalServerException("Cannot run " + executable, e);
    }
  }
}
