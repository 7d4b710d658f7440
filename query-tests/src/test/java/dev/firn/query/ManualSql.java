package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;

/**
 * The SQL of docs/trino.md, with a test's catalogs in place of {@code shop} and {@code shop_firn}.
 */
record ManualSql(String icebergCatalog, String pluginCatalog) {
  private static final Pattern BLOCK = Pattern.compile("(?s)```sql\n(.*?)```");

  /** The blocks of SQL under a heading. */
  List<String> under(String heading) {
    String page;
    try {
      page = Files.readString(Path.of("../docs/trino.md"));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    assertThat(page).contains("\n## " + heading + "\n");
    String section = page.split("\n## " + Pattern.quote(heading) + "\n")[1].split("\n## ")[0];
    return BLOCK
        .matcher(section)
        .results()
        .map(
            block ->
                block
                    .group(1)
                    .replaceAll("\\bshop\\.", icebergCatalog + ".")
                    .replaceAll("\\bshop_firn\\.", pluginCatalog + "."))
        .toList();
  }
}
