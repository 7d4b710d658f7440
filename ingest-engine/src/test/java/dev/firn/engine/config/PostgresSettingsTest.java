package dev.firn.engine.config;

import static dev.firn.engine.config.PipelineText.MINIMAL;
import static dev.firn.engine.config.PipelineText.withUrl;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.postgres.internal.connection.PostgresSettings;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class PostgresSettingsTest {
  private PipelineText file;

  @BeforeEach
  void inAnEmptyFolder(@TempDir Path folder) {
    file = new PipelineText(folder, Map.of());
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          postgres://u@db/shop                           | db:5432/shop    | {user=u}
          jdbc:postgresql://db:1/shop?user=u&password=p  | db:1/shop       | {password=p, user=u}
          postgresql://u@[::1]:6432/shop                 | [::1]:6432/shop | {user=u}
          postgresql://u@db/a%20b+c%2F%C3%BC             | db:5432/a b+c/ü | {user=u}
          postgresql://u@corp@db/shop?sslmode=require    | db:5432/shop    | {sslmode=require, user=u@corp}
          postgresql://u:p%40%3A+%@db/shop               | db:5432/shop    | {password=p@:+%, user=u}
          postgresql://u:p@s/s?w:#d@db/shop              | db:5432/shop    | {password=p@s/s?w:#d, user=u}
          postgresql://db:1/shop?user=u&password=a@b/c   | db:1/shop       | {password=a@b/c, user=u}
          postgresql://u:p@db/shop?sslrootcert=/a@b/c    | db:5432/shop    | {password=p, sslrootcert=/a@b/c, user=u}
          """)
  void urlForms(String url, String address, String driver) throws IOException {
    PostgresSettings source = (PostgresSettings) file.load(withUrl(url)).source();

    assertThat(source).hasToString(address);
    assertThat(new TreeMap<>(source.driver())).hasToString(driver);
  }

  @Test
  void theUserDefaultsToThatOfTheProcess() throws IOException {
    assertThat(((PostgresSettings) file.load(withUrl("postgresql://db/shop")).source()).user())
        .isEqualTo(System.getProperty("user.name"));
  }

  @ParameterizedTest
  @ValueSource(strings = {"007", "1e3", "0x1F", "1_000", "no", "1.50", "a#b", "a%40+b", "pä$$\\n"})
  void thePasswordKeyIsTakenAsWrittenAndWinsOverTheUrl(String password) throws IOException {
    String text = withUrl("postgresql://u:other@db/shop") + "  password: " + password;

    assertThat(((PostgresSettings) file.load(text).source()).driver())
        .containsEntry("password", password);
  }

  @Test
  void printedSettingsHoldNoPassword() throws IOException {
    assertThat(file.load(MINIMAL + "  password: hunter2").toString()).doesNotContain("hunter");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "*hunter2",
        "&hunter2",
        "!hunter2",
        "!hunter!2",
        "@hunter2",
        "%hunter2",
        "|hunter2",
        "'hunter2",
        "\"\\Uhunter22\"",
        "hunter: 2",
        "[hunter2]",
        "{hunter2}",
        "hunter2\n  password: hunter2"
      })
  void aPasswordThatYamlMisreadsIsRefusedWithoutBeingShown(String password) {
    assertThat(file.complaint(MINIMAL + "  password: " + password))
        .containsPattern("line [78]")
        .doesNotContain("hunter");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "{type: postgres, url: 'postgresql://u:hunter2@db'}",
        "{type: postgres, url: 'postgresql://u:hunter2@db:0/shop'}",
        "{type: postgres, url: 'postgresql://u@db/shop?pasword=hunter2'}",
        "{type: postgres, url: 'postgresql://u@db/shop?password=x&hunter2'}",
        "{type: postgres, url: 'host=db password=hunter2'}",
        "{type: postgres, url:postgresql://u:hunter2@db/shop}",
        "{type: postgres, password:hunter2}",
        "{type: postgres, password=hunter2}",
        "postgresql://u:hunter2@db/shop"
      })
  void aBadSourceIsRefusedWithoutItsPassword(String source) {
    assertThat(file.complaint("name: shop\nlake: {path: lake}\nsource: " + source))
        .startsWith("firn.yaml, line 3: source")
        .doesNotContain("hunter");
  }
}
