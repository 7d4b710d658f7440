package dev.firn.events.internal.file;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;

/**
 * The names by which two processes tell that they read the same files. An inode alone is none, as
 * the roots of most volumes have the same. Another machine sees the inode at another path and on
 * another device, so it goes by the network share or by how the first file begins.
 */
final class FileIdentity {
  private static final int MAX_HEAD_BYTES = 4096;

  private FileIdentity() {}

  static List<String> of(Path root) throws IOException {
    if (!root.getFileSystem().supportedFileAttributeViews().contains("unix")) {
      return List.of("path " + root.toRealPath());
    }
    return of(
        root,
        (Long) Files.getAttribute(root, "unix:ino"),
        (Long) Files.getAttribute(root, "unix:dev"),
        storeOf(root));
  }

  static List<String> of(Path root, long inode, long device, String store) throws IOException {
    List<String> names = new ArrayList<>(List.of("path " + root.toRealPath()));
    names.add("inode " + inode + " on device " + device);
    if (store.contains(":") || store.startsWith("//")) {
      names.add("inode " + inode + " on share " + store);
    }
    Optional<EventFile> first =
        EventFile.list(root).stream().filter(file -> file.size() > 0).findFirst();
    if (first.isPresent()) {
      names.add("inode " + inode + " starting with " + hashOfFirstLine(first.get()));
    }
    return names;
  }

  private static String storeOf(Path root) {
    try {
      return Files.getFileStore(root).name();
    } catch (IOException e) {
      // Some containers do not list their mounts.
      return "";
    }
  }

  private static int hashOfFirstLine(EventFile file) throws IOException {
    try (InputStream in = Files.newInputStream(file.path())) {
      byte[] head = in.readNBytes(MAX_HEAD_BYTES);
      int end = 0;
      while (end < head.length && head[end] != '\n') {
        end++;
      }
      return Arrays.hashCode(Arrays.copyOf(head, end));
    } catch (NoSuchFileException e) {
      return file.hashCode(); // It was removed meanwhile, so it is to match no other.
    }
  }
}
