package dev.firn.benchmarks.measure;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.firn.examples.support.Scratch;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * Runs a process to its end, and measures it.
 *
 * <p>CPU time is the growth of what Linux has charged to this JVM's finished children, so it is
 * exact as long as only one ends at a time. Peak memory is the kernel's high-water mark, as last
 * seen before the process ended.
 */
public final class ProcessMeter {
  public static final String JAVA =
      Path.of(System.getProperty("java.home"), "bin", "java").toString();

  private static final long SAMPLE_MILLISECONDS = 20;
  private static final double TICKS_PER_SECOND = 100;

  /** Of {@code cutime} in {@code /proc/self/stat}, counted from the field after the name. */
  private static final int CHILDREN_USER_TIME = 13;

  private final Scratch scratch;

  public ProcessMeter(Scratch scratch) {
    this.scratch = scratch;
  }

  /** The command for a peer whose main class is in this module. */
  public static ProcessBuilder java(Class<?> main, String... arguments) {
    List<String> command =
        new ArrayList<>(
            List.of(
                JAVA,
                "-XX:+UseParallelGC",
                "-XX:-UsePerfData",
                "-cp",
                System.getProperty("java.class.path"),
                main.getName()));
    command.addAll(List.of(arguments));
    return new ProcessBuilder(command);
  }

  public Path folder() {
    return scratch.folder();
  }

  /** Starts a process that is not measured. */
  public Process start(ProcessBuilder command) throws IOException {
    return scratch.start(command);
  }

  /** Runs {@code firn sync} on the folder's own pipeline file. */
  public ProcessCost sync(Path launcher, Path output) throws IOException, InterruptedException {
    return run(
        "firn sync",
        new ProcessBuilder(
                launcher.toString(), "sync", "-c", folder().resolve("firn.yaml").toString())
            .redirectOutput(output.toFile()));
  }

  /** Fails, with the process's standard error, unless it exits with 0. */
  public ProcessCost run(String name, ProcessBuilder command)
      throws IOException, InterruptedException {
    return run(name, command, 0);
  }

  public ProcessCost run(String name, ProcessBuilder command, int status)
      throws IOException, InterruptedException {
    Path log = folder().resolve("stderr");
    double cpuBefore = childrenCpuSeconds();
    long start = System.nanoTime();
    Process process = start(command.redirectError(log.toFile()));
    double peak = Double.NaN;
    do {
      double seen = peakBytes(process);
      peak = Double.isNaN(seen) ? peak : seen;
    } while (!process.waitFor(SAMPLE_MILLISECONDS, MILLISECONDS));
    double seconds = (System.nanoTime() - start) / 1e9;
    if (process.exitValue() != status) {
      throw new IOException(
          "%s exited with %d:\n%s".formatted(name, process.exitValue(), Files.readString(log)));
    }
    return new ProcessCost(seconds, childrenCpuSeconds() - cpuBefore, peak, Double.NaN);
  }

  private static double childrenCpuSeconds() {
    try {
      String stat = Files.readString(Path.of("/proc/self/stat"), ISO_8859_1);
      String[] fields = stat.substring(stat.lastIndexOf(')') + 2).split(" ", -1);
      return (Long.parseLong(fields[CHILDREN_USER_TIME])
              + Long.parseLong(fields[CHILDREN_USER_TIME + 1]))
          / TICKS_PER_SECOND;
    } catch (IOException e) {
      return Double.NaN;
    }
  }

  private static double peakBytes(Process process) {
    try {
      return Files.readAllLines(Path.of("/proc/" + process.pid() + "/status"), ISO_8859_1).stream()
          .filter(line -> line.startsWith("VmHWM:"))
          .mapToDouble(line -> Long.parseLong(line.replaceAll("\\D", "")) * 1024.0)
          .findAny()
          .orElse(Double.NaN);
    } catch (IOException e) {
      return Double.NaN;
    }
  }
}
