package dev.firn.query;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.servers.internal.Prerequisite;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** The status page as a real browser shows it. */
class StatusPageTest {
  @AutoClose private final Pipeline pipeline = new Pipeline();

  @Test
  void showsTablesChangesAndRemediesAndKeepsNamesAsText() throws IOException {
    Path browser = Prerequisite.program("chromium", "chromium-browser", "google-chrome");
    pipeline.step(
        """
        CREATE TABLE "<script>" (id int PRIMARY KEY); INSERT INTO "<script>" SELECT generate_series(1, 1234);
        CREATE TABLE prices (id int PRIMARY KEY, "<b>amount" text); INSERT INTO prices VALUES (1, '1');
        """);
    pipeline.sql(
        """
        ALTER TABLE "<script>" ADD "<img src=x onerror=document.write(1)>" text;
        ALTER TABLE prices ALTER "<b>amount" TYPE int USING 1;
        """);
    pipeline.syncParking("public.prices");
    pipeline.settings("http: {token: secret, port: " + Served.freePort() + "}");

    try (Served firn = new Served(pipeline)) {
      firn.await(
          "there is throughput to draw", () -> !firn.json("/status").path("throughput").isEmpty());
      String page = render(browser, firn.url().replace("//", "//anyone:secret@"));

      assertThat(page.replaceAll("<[^>]*>", "|").replaceAll("\\|[|\\s]*", "|"))
          .contains(
              "|" + pipeline.name() + "|running|",
              "|Live tables|1 of 2|",
              "|public._script_|added &lt;img src=x onerror=document.write(1)&gt; string|",
              "|public.prices is parked. |",
              "&lt;b&gt;amount integer",
              "firn recopy public.prices|")
          .containsPattern(
              "\\|public._script_\\|public.&lt;script&gt;\\|live\\|[\\d.]+ s\\|1,234\\|");
      assertThat(page).contains("<rect x=").containsOnlyOnce("<script").containsOnlyOnce("<img");
      assertThat(
              Pattern.compile("<(?:a|img|link|script) [^>]*?(?:src|href)=\"([^\"]*)")
                  .matcher(page)
                  .results())
          .isNotEmpty()
          .allSatisfy(
              link ->
                  assertThat(
                          firn.get("/" + link.group(1)).replace("http://www.w3.org/2000/svg", ""))
                      .doesNotContain("://"));
      assertThat(
              firn.send("GET", "/", "")
                  .headers()
                  .firstValue("Content-Security-Policy")
                  .orElseThrow())
          .startsWith("default-src 'self';");
    }
  }

  private String render(Path browser, String url) throws IOException {
    List<String> command =
        new ArrayList<>(
            List.of(
                browser.toString(),
                "--headless",
                "--disable-gpu",
                "--disable-quic",
                "--no-first-run",
                "--disable-background-networking",
                "--disable-component-update",
                "--disable-sync",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                "--user-data-dir=" + pipeline.folder().resolve("browser"),
                "--virtual-time-budget=1000",
                "--dump-dom",
                url));
    if (System.getProperty("user.name").equals("root")) {
      command.add(1, "--no-sandbox");
    }
    Process process =
        new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.DISCARD).start();
    try {
      return new String(process.getInputStream().readAllBytes(), UTF_8);
    } finally {
      process.onExit().join();
    }
  }
}
