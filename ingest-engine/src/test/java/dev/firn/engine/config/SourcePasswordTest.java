package dev.firn.engine.config;

import static dev.firn.engine.config.PipelineText.MINIMAL;
import static dev.firn.engine.config.PipelineText.withUrl;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A password is read as it is written, and is never shown. */
class SourcePasswordTest {
  private PipelineText file;

  @BeforeEach
  void inAnEmptyFolder(@TempDir Path folder) {
    file = new PipelineText(folder, Map.of());
  }

  @ParameterizedTest
  @ValueSource(strings = {"007", "1e3", "0x1F", "1_000", "no", "1.50", "a#b", "a%40+b", "pä$$\\n"})
  void thePasswordKeyIsTakenAsWrittenAndWinsOverTheUrl(String password) throws IOException {
    String text = withUrl("postgresql://u:other@db/shop") + "  password: " + password;

    assertThat(file.load(text).source())
        .isEqualTo(
            PipelineText.postgres(Map.of("url", "postgresql://u@db/shop", "password", password)));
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
