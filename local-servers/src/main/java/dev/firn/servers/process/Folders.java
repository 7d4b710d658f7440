package dev.firn.servers.process;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** Lists the folders where software may be installed. */
public final class Folders {
  private Folders() {}

  /**
   * Entries of {@code parent} whose names start so, sorted; none if it is missing or unreadable.
   */
  public static Stream<Path> in(Path parent, String prefix) {
    List<Path> found;
    try (Stream<Path> entries = Files.list(parent)) {
      found = entries.filter(e -> e.getFileName().toString().startsWith(prefix)).sorted().toList();
    } catch (IOException e) {
      found = List.of();
    }
    return found.stream();
  }

  /** The folder that really holds a file, behind any symbolic links. */
  public static Stream<Path> holding(Path file) {
    try {
      return Stream.ofNullable(file.toRealPath().getParent());
    } catch (IOException e) {
      return Stream.empty();
    }
  }
}
