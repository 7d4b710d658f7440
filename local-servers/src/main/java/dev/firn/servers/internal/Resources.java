package dev.firn.servers.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;

/** The files that the build packs beside this package's classes. */
final class Resources {
  private Resources() {}

  static byte[] bytes(String name) throws IOException {
    try (InputStream in = Resources.class.getResourceAsStream(name)) {
      if (in == null) {
        throw new LocalServerException(
            "The build lacks "
                + name
                + ". Run `mvn -Dquick -DskipTests package` at the repository's root.");
      }
      return in.readAllBytes();
    }
  }

  static String text(String name) throws IOException {
    return new String(bytes(name), UTF_8);
  }
}
