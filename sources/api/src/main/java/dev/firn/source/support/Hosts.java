package dev.firn.source.support;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Host names. */
public final class Hosts {
  private Hosts() {}

  /** This machine's name. DNS is not asked, as that can take seconds. */
  public static String localName() {
    try {
      return Files.readString(Path.of("/proc/sys/kernel/hostname")).strip();
    } catch (IOException e) {
      return System.getenv().getOrDefault("HOSTNAME", "an unknown host");
    }
  }

  /** Whether a host's name means this machine, whatever DNS says. */
  public static boolean isLoopback(String host) {
    return host.matches("(?i)localhost|127(\\.\\d{1,3}){3}|::1|\\[::1]");
  }
}
