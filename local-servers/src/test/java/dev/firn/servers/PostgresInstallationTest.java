package dev.firn.servers;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.OptionalInt;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class PostgresInstallationTest {
  @TempDir Path root;

  @Test
  void takesTheFirstSupportedOrTheRequestedVersion() throws IOException {
    List<Path> folders =
        List.of(root.resolve("missing"), fake("13.9"), fake("15.2 (Debian)"), fake("18beta1"));

    assertThat(PostgresInstallation.firstAmong(folders, OptionalInt.empty()))
        .contains(new PostgresInstallation(folders.get(2), 15));
    assertThat(PostgresInstallation.firstAmong(folders, OptionalInt.of(18)))
        .contains(new PostgresInstallation(folders.get(3), 18));
    assertThat(PostgresInstallation.firstAmong(folders, OptionalInt.of(16))).isEmpty();
  }

  private Path fake(String version) throws IOException {
    Path bin = Files.createDirectory(root.resolve(version));
    String script = "#!/bin/sh\necho 'postgres (PostgreSQL) " + version + "'\n";
    Path initdb = Files.writeString(bin.resolve("initdb"), script);
    Path postgres = Files.writeString(bin.resolve("postgres"), script);
    for (Path path : List.of(root, bin, initdb, postgres)) {
      Files.setPosixFilePermissions(path, PosixFilePermissions.fromString("rwxr-xr-x"));
    }
    return bin;
  }
}
