package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.servers.LocalChromium;
import java.io.IOException;
import java.util.regex.Pattern;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** The status page as a real browser shows it. */
class StatusPageTest {
  @AutoClose private final PostgresPipeline pipeline = new PostgresPipeline();

  @Test
  void showsTablesChangesAndRemediesAndKeepsNamesAsText() throws IOException {
    LocalChromium browser = LocalChromium.find();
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
    pipeline.syncExpectingParked("public.prices");
    pipeline.settings("http: {token: secret, port: " + HttpServiceRun.freePort() + "}");

    try (HttpServiceRun firn = new HttpServiceRun(pipeline)) {
      firn.await(
          "there is throughput to draw", () -> !firn.json("/status").path("throughput").isEmpty());
      String page = browser.render(firn.url().replace("//", "//anyone:secret@"));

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
}
