package dev.firn.servers;

import dev.firn.servers.process.LocalServerException;

/** Says what to install if Trino has no JDK. The firn script compiles it ahead of the build. */
final class FindTrinoJdk {
  private FindTrinoJdk() {}

  public static void main(String[] arguments) {
    try {
      TrinoJdk.onThisMachine().home();
    } catch (LocalServerException e) {
      System.err.println("firn: " + e.getMessage());
      System.exit(1);
    }
  }
}
