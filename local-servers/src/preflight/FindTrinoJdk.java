package dev.firn.servers;

import dev.firn.servers.process.LocalServerException;

/**
 * Prints the home of Trino's JDK, or says what to install. The firn script and the plugin's build
 * compile it ahead of this module.
 */
final class FindTrinoJdk {
  private FindTrinoJdk() {}

  public static void main(String[] arguments) {
    try {
      System.out.println(TrinoJdk.onThisMachine().home());
    } catch (LocalServerException e) {
      System.err.println("firn: " + e.getMessage());
      System.exit(1);
    }
  }
}
