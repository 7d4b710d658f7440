package dev.firn.benchmarks.measure;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** A folder and everything in it. One that does not exist is empty. */
public record FolderTree(Path root) {
  public Set<Path> paths() throws IOException {
    return Set.copyOf(walk());
  }

  public long bytes() throws IOException {
    return bytesBeyond(Set.of());
  }

  /** The size of the files that were not among the earlier {@link #paths}. */
  public long bytesBeyond(Set<Path> earlier) throws IOException {
    long bytes = 0;
    for (Path path : walk()) {
      if (!earlier.contains(path) && Files.isRegularFile(path)) {
        bytes += Files.size(path);
      }
    }
    return bytes;
  }

  public void replaceWith(FolderTree other) throws IOException {
    delete();
    for (Path path : other.walk()) {
      Path copy = root.resolve(other.root.relativize(path));
      if (path.toString().endsWith(".parquet")) {
        // It never changes, and a real copy would still be going to disk while a run is timed.
        Files.createLink(copy, path);
      } else {
        Files.copy(path, copy, StandardCopyOption.COPY_ATTRIBUTES);
      }
    }
  }

  public void delete() throws IOException {
    for (Path path : walk().stream().sorted(Comparator.reverseOrder()).toList()) {
      Files.delete(path);
    }
  }

  private List<Path> walk() throws IOException {
    if (!Files.exists(root)) {
      return List.of();
    }
    try (Stream<Path> paths = Files.walk(root)) {
      return paths.toList();
    }
  }
}
