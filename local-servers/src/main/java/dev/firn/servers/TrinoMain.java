package dev.firn.servers;

/**
 * The entry point of the Trino process, into which this one class is copied. It uses reflection
 * because javac 17 cannot read Trino's classes.
 */
final class TrinoMain {
  private TrinoMain() {}

  public static void main(String[] arguments) throws ReflectiveOperationException {
    Class<?> server = Class.forName("io.trino.server.Server");
    String version = server.getPackage().getImplementationVersion();
    server.getMethod("start", String.class).invoke(server.getConstructor().newInstance(), version);
  }
}
