package dev.firn.servers;

import java.io.PrintStream;

/**
 * The entry point of the Kafka process, into which this one class is copied. It formats the storage
 * and starts the broker, which saves starting a second JVM.
 */
final class KafkaMain {
  private KafkaMain() {}

  /** Takes the properties file and the cluster's id. */
  public static void main(String[] arguments) throws ReflectiveOperationException {
    String[] format = {"format", "--ignore-formatted", "-c", arguments[0], "-t", arguments[1]};
    Class.forName("kafka.tools.StorageTool")
        .getMethod("execute", String[].class, PrintStream.class)
        .invoke(null, format, System.out);
    Class.forName("kafka.Kafka")
        .getMethod("main", String[].class)
        .invoke(null, (Object) new String[] {arguments[0]});
  }
}
