package dev.firn.servers;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.servers.process.LocalServerException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TrinoJdkTest {
  @TempDir Path root;

  @ParameterizedTest
  @ValueSource(
      strings = {
        "running",
        "usr/lib/jvm/temurin-25",
        "Library/Java/JavaVirtualMachines/temurin-25.jdk/Contents/Home",
        "opt/homebrew/opt/openjdk@25/libexec/openjdk.jdk/Contents/Home",
        "home/.sdkman/candidates/java/25-tem",
        "home/.jdks/openjdk-25",
        "home/miniforge3/envs/trino/lib/jvm"
      })
  void findsAUsualPlace(String place) throws IOException {
    jdk("usr/lib/jvm/java-17", "17.0.15");
    Path wanted = jdk(place, "25.0.3");

    assertThat(find(Map.of())).isEqualTo(wanted);
  }

  @Test
  void followsJavaHomeAndLinksOnThePath() throws IOException {
    Path wanted = jdk("elsewhere", "25");
    Path bin = Files.createDirectory(root.resolve("links"));
    Files.createSymbolicLink(bin.resolve("java"), wanted.resolve("bin/java"));

    assertThat(find(Map.of("JAVA_HOME", wanted.toString()))).isEqualTo(wanted);
    assertThat(find(Map.of("PATH", bin.toString()))).isEqualTo(wanted.toRealPath());
  }

  @Test
  void takesANewerJdkOnlyForLackOfTheRightOne() throws IOException {
    Path newer = jdk("running", "26-ea");
    assertThat(find(Map.of())).isEqualTo(newer);

    Path exact = jdk("home/.jdks/25", "25.0.1");
    assertThat(find(Map.of())).isEqualTo(exact);
  }

  @Test
  void takesOneWithoutACompilerOnlyForLackOfAnother() throws IOException {
    Path runtime = jdk("usr/lib/jvm/jre-25", "25");
    assertThat(find(Map.of())).isEqualTo(runtime);

    Path whole = jdk("home/.jdks/25", "25");
    Files.createFile(whole.resolve("bin/javac"));
    assertThat(find(Map.of())).isEqualTo(whole);
  }

  @Test
  void theOverrideWinsAndIsNeverPassedOver() throws IOException {
    jdk("running", "25");
    Path chosen = jdk("chosen", "25");
    Path old = jdk("old", "1.8.0_402");

    assertThat(find(Map.of("FIRN_JAVA25_HOME", chosen.toString()))).isEqualTo(chosen);
    assertThatThrownBy(() -> find(Map.of("FIRN_JAVA25_HOME", old.toString())))
        .hasMessageContaining("FIRN_JAVA25_HOME is " + old + ", which holds no JDK 25");
  }

  @Test
  void saysWhatToInstall() throws IOException {
    jdk("running", "17.0.15");
    jdk("usr/lib/jvm/broken", "unknown");

    assertThatThrownBy(() -> find(Map.of()))
        .isInstanceOf(LocalServerException.class)
        .hasMessageContainingAll("Trino needs JDK 25", "Install", "FIRN_JAVA25_HOME");
  }

  private Path find(Map<String, String> environment) {
    return new TrinoJdk(environment, root.resolve("running"), root.resolve("home"), root).home();
  }

  private Path jdk(String place, String version) throws IOException {
    Path home = root.resolve(place);
    Files.createFile(
        Files.createDirectories(home.resolve("bin")).resolve("java"),
        PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
    Files.writeString(home.resolve("release"), "JAVA_VERSION=\"" + version + "\"\n");
    return home;
  }
}
