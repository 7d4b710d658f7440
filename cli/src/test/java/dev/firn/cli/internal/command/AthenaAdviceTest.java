package dev.firn.cli.internal.command;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.remote.RemoteLake;
import dev.firn.engine.config.LakeSettings;
import dev.firn.source.CheckFinding;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class AthenaAdviceTest {
  private static final Map<String, String> GLUE = Map.of("type", "glue", "warehouse", "s3://b");
  private static final String URI = "http://127.0.0.1:1";

  @Test
  void aGlueLakeOfFormatThreeGetsAWarningThatNamesTheKey() {
    CheckFinding finding = advice(GLUE, 3).orElseThrow();

    assertThat(finding.level()).isEqualTo(CheckFinding.Level.WARNING);
    assertThat(finding.text()).contains("Athena", "lake.format-version: 2");
    assertThat(advice(Map.of("type", "rest", "uri", URI, "rest.signing-name", "glue"), 3))
        .contains(finding);
  }

  @Test
  void otherLakesGetNone() {
    assertThat(advice(GLUE, 2)).isEmpty();
    assertThat(advice(Map.of("type", "rest", "uri", URI), 3)).isEmpty();
  }

  private static Optional<CheckFinding> advice(Map<String, String> catalog, int format) {
    return AthenaAdvice.of(new LakeSettings(new RemoteLake(catalog), format, ""));
  }
}
