package dev.firn.cli;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;

/** A program other than this build's launcher, run in a folder. */
final class ExternalProgram {
  private final ProcessBuilder command;

  ExternalProgram(Path folder, Object... words) {
    command =
        new ProcessBuilder(Stream.of(words).map(String::valueOf).toList())
            .directory(folder.toFile());
    command.environment().keySet().removeIf(name -> name.startsWith("FIRN_"));
    command.environment().put("AWS_EC2_METADATA_DISABLED", "true");
  }

  ExternalProgram with(String variable, Object value) {
    command.environment().put(variable, value.toString());
    return this;
  }

  Launcher.Result run() throws IOException, InterruptedException {
    try (Launcher.Running running = start()) {
      return running.await();
    }
  }

  Launcher.Running start() throws IOException {
    Path out = Files.createTempFile(command.directory().toPath(), "out", ".txt");
    Path err = Files.createTempFile(command.directory().toPath(), "err", ".txt");
    return new Launcher.Running(
        command.redirectOutput(out.toFile()).redirectError(err.toFile()).start(), out, err);
  }
}
