package dev.firn.writer.internal.files;

import dev.firn.columnar.arrow.SpillFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/**
 * One user's part of the local disk on which new rows wait before they go to storage. All users of
 * a cache folder in this process share one limit. Thread-safe.
 */
public final class CopySpace {
  private static final long DEFAULT_BYTES = 8L << 30;

  /**
   * For a folder whose free space may not be Firn's to use, so that filling it kills the process.
   */
  private static final long CAUTIOUS_BYTES = 512L << 20;

  private static final Map<Path, Long> USED_BY_FOLDER = new ConcurrentHashMap<>();

  private final Path folder;
  private final AtomicLong used = new AtomicLong();

  /** 0 until it is needed. */
  private volatile long defaultLimit;

  public CopySpace(Path folder) {
    this.folder = folder;
  }

  /** How much all users together may have. */
  public long limit() {
    if (defaultLimit == 0) {
      defaultLimit = hasHiddenLimit() ? CAUTIOUS_BYTES : DEFAULT_BYTES;
    }
    return Long.getLong("firn.copy.spill-bytes", defaultLimit);
  }

  public long used() {
    return used.get();
  }

  public long usedByAll() {
    return USED_BY_FOLDER.getOrDefault(folder, 0L);
  }

  /** Counts more bytes as used, or with a negative number fewer. Returns how many were before. */
  public long add(long bytes) {
    addToFolder(bytes);
    return used.getAndAdd(bytes);
  }

  void clear() {
    addToFolder(-used.getAndSet(0));
  }

  /**
   * Whether a folder is in memory, or counts towards a pod's limit on ephemeral storage.
   *
   * @param mounts the lines of Linux's {@code mountinfo}
   */
  static boolean hasHiddenLimit(Path folder, List<String> mounts, boolean inPod) {
    boolean hidden = false;
    int depth = 0;
    for (String mount : mounts) {
      String[] fields = mount.split(" ", -1);
      Path point = Path.of(fields[4].replace("\\040", " "));
      if (folder.startsWith(point) && point.getNameCount() >= depth) {
        depth = point.getNameCount();
        hidden =
            mount.contains(" - tmpfs ")
                || fields[3].contains("/kubernetes.io~empty-dir/")
                || (inPod && depth == 0);
      }
    }
    return hidden;
  }

  private boolean hasHiddenLimit() {
    boolean inPod = System.getenv("KUBERNETES_SERVICE_HOST") != null;
    try {
      return hasHiddenLimit(
          SpillFile.usedFolder(folder).toRealPath(),
          Files.readAllLines(Path.of("/proc/self/mountinfo")),
          inPod);
    } catch (IOException | InvalidPathException unknown) {
      return inPod;
    }
  }

  private void addToFolder(long bytes) {
    USED_BY_FOLDER.compute(
        folder,
        (unused, before) -> {
          long after = (before == null ? 0 : before) + bytes;
          return after == 0 ? null : after;
        });
  }
}
