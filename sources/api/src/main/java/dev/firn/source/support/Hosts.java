package dev.firn.source.support;

/** Tests of host names. */
public final class Hosts {
  private Hosts() {}

  /** Whether a host's name means this machine, whatever DNS says. */
  public static boolean isLoopback(String host) {
    return host.matches("(?i)localhost|127(\\.\\d{1,3}){3}|::1|\\[::1]");
  }
}
