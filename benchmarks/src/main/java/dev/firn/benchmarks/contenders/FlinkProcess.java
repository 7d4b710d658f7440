package dev.firn.benchmarks.contenders;

import static java.util.Objects.requireNonNull;

import dev.firn.benchmarks.measure.ProcessMeter;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Builds and starts the jobs that run on a Flink MiniCluster, each in a JVM of its own. */
public final class FlinkProcess {
  private static final List<String> JVM_OPTIONS =
      List.of(
          "-XX:+UseParallelGC",
          "-XX:-UsePerfData",
          "-Xmx4g",
          "--add-opens=java.base/java.util=ALL-UNNAMED",
          "--add-opens=java.base/java.lang=ALL-UNNAMED",
          "--add-opens=java.base/java.nio=ALL-UNNAMED",
          "-Djava.io.tmpdir=tmp",
          "-Duser.timezone=UTC",
          "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn");

  /** Flink's options for every job. Its own defaults listen on every address. */
  private static final List<String> FLINK_OPTIONS =
      List.of(
          "rest.address=127.0.0.1",
          "rest.bind-address=127.0.0.1",
          "rest.bind-port=0",
          "jobmanager.rpc.address=127.0.0.1",
          "jobmanager.bind-host=127.0.0.1",
          "taskmanager.host=127.0.0.1",
          "taskmanager.bind-host=127.0.0.1",
          "pipeline.object-reuse=true",
          "restart-strategy.type=none");

  private FlinkProcess() {}

  /** Compiles a module of jobs, which the default build leaves out for its large downloads. */
  public static void build(ProcessMeter meter, String module)
      throws IOException, InterruptedException {
    System.err.println("Building " + module + ". The first build also downloads Flink.");
    String pom = checkout().resolve("pom.xml").toString();
    Path log = meter.folder().resolve("maven.out");
    ProcessBuilder maven =
        new ProcessBuilder(
                "mvn",
                "-B",
                "-q",
                "-f",
                pom,
                "-Dquick",
                "-Dmaven.test.skip",
                "-Pflink-peer",
                "-pl",
                module,
                "-am",
                "compile")
            .redirectErrorStream(true)
            .redirectOutput(log.toFile());
    if (meter.start(maven).waitFor() != 0) {
      throw new IOException(module + " did not build:\n" + Files.readString(log));
    }
  }

  /**
   * The command for a main class, whose jars the build has listed under its simple name. Its
   * arguments have the form {@code name=value}, and are Flink's options and the job's own.
   */
  public static ProcessBuilder command(String module, String main, String... settings)
      throws IOException {
    Path target = checkout().resolve(module).resolve("target");
    Path jars = target.resolve(main.substring(main.lastIndexOf('.') + 1) + ".classpath");
    List<String> command = new ArrayList<>(List.of(ProcessMeter.JAVA));
    command.addAll(JVM_OPTIONS);
    command.add("-cp");
    command.add(target.resolve("classes") + File.pathSeparator + Files.readString(jars).strip());
    command.add(main);
    command.addAll(FLINK_OPTIONS);
    command.addAll(List.of(settings));
    return new ProcessBuilder(command);
  }

  private static Path checkout() {
    return Path.of(
        requireNonNull(
            System.getProperty("firn.checkout"), "Start this with the firn script at the root"));
  }
}
