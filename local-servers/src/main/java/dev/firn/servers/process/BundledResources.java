package dev.firn.servers.process;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;

/** The files that the build packs beside the classes of the local servers. */
public final class BundledResources {
  private BundledResources() {}

  public static byte[] bytes(String name) throws IOException {
    try (InputStream in = BundledResources.class.getResourceAsStream("/dev/firn/servers/" + name)) {
      if (in == null) {
        throw new LocalServerException(
            "The build lacks "
                + name
                + ". Run `mvn -Dquick -DskipTests package` at the repository's root.");
      }
      return in.readAllBytes();
    }
  }

  public static String text(String name) throws IOException {
    return new String(bytes(name), UTF_8);
  }
}
