package dev.firn.benchmarks;

import dev.firn.benchmarks.measure.ProcessMeter;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

/** Runs the JMH benchmarks, in JVMs with the options that Firn's launcher gives Arrow. */
@Command(
    name = "micro",
    description = "Run JMH on the value decoders, the key index and the Parquet path.")
final class MicroBenchmarks extends BenchmarkCommand {
  @Parameters(
      paramLabel = "JMH",
      description = "JMH's own arguments, after --; such as: -- KeyIndex -i 10 -prof gc")
  List<String> arguments = List.of();

  @Override
  void measure(ProcessMeter meter) throws IOException, InterruptedException {
    List<String> command =
        new ArrayList<>(
            List.of(
                ProcessMeter.JAVA,
                "-XX:+UseParallelGC",
                "--add-opens=java.base/java.nio=ALL-UNNAMED",
                "-Dsun.misc.unsafe.memory.access=allow",
                "-Darrow.enable_unsafe_memory_access=true",
                "-Darrow.enable_null_check_for_get=false",
                "-Djava.io.tmpdir=" + meter.folder().resolve("tmp"),
                // JMH's forks report back through a socket.
                "-Djmh.link.address=127.0.0.1",
                "-cp",
                System.getProperty("java.class.path"),
                "org.openjdk.jmh.Main",
                "-foe",
                "true"));
    command.addAll(arguments);
    int status = meter.start(new ProcessBuilder(command).inheritIO()).waitFor();
    if (status != 0) {
      throw new IOException("JMH exited with " + status);
    }
  }
}
