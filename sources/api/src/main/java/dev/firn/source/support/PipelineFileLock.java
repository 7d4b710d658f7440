package dev.firn.source.support;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Keeps a second writing command on this machine out, for a source that has no locks. */
public final class PipelineFileLock implements AutoCloseable {
  /** Closing any channel of a file ends the process's lock on it, so none is opened twice. */
  private static final Set<Path> HELD = ConcurrentHashMap.newKeySet();

  private final Path path;
  private final FileChannel channel;

  private PipelineFileLock(Path path, FileChannel channel) {
    this.path = path;
    this.channel = channel;
  }

  /** Locks a file in a folder, which is normally the context's {@code lockFolder}. */
  public static PipelineFileLock acquire(Path folder, String pipeline) {
    String self = describe(ProcessHandle.current().pid());
    try {
      Path path = Files.createDirectories(folder).toRealPath().resolve(fileName(pipeline));
      if (!HELD.add(path)) {
        throw LockFailures.alreadyLocked(pipeline, self);
      }
      try {
        return new PipelineFileLock(path, lock(path, self, pipeline));
      } catch (IOException | RuntimeException e) {
        HELD.remove(path);
        throw e;
      }
    } catch (IOException e) {
      throw new FirnException.OutsideFailure(
          "Cannot take the pipeline's lock in %s: %s.".formatted(folder, Failures.describe(e)), e);
    }
  }

  public static String fileName(String pipeline) {
    return "." + pipeline + ".lock";
  }

  /** Whether the file is there, and no process has it locked. */
  public static boolean isAbandoned(Path folder, String pipeline) {
    return inspect(
        folder,
        pipeline,
        path -> {
          try (FileChannel channel = FileChannel.open(path, StandardOpenOption.WRITE)) {
            return channel.tryLock() != null;
          }
        });
  }

  /**
   * Takes the lock from a process that is frozen, and leaves that of any other alone. The frozen
   * one keeps its lock on a file that no longer has a name.
   */
  public static void breakLock(Path folder, String pipeline, long pid) {
    inspect(
        folder,
        pipeline,
        path -> Files.readString(path).equals(describe(pid)) && Files.deleteIfExists(path));
  }

  /** Opens a lock file, and tells something of it. */
  private interface Inspection {
    boolean of(Path path) throws IOException;
  }

  /** False if the file is missing, cannot be opened, or is locked by this process. */
  private static boolean inspect(Path folder, String pipeline, Inspection inspection) {
    try {
      Path path = folder.toRealPath().resolve(fileName(pipeline));
      if (!HELD.add(path)) {
        return false;
      }
      try {
        return inspection.of(path);
      } finally {
        HELD.remove(path);
      }
    } catch (IOException e) {
      return false;
    }
  }

  private static String describe(long pid) {
    return "firn pid " + pid;
  }

  private static FileChannel lock(Path path, String self, String pipeline) throws IOException {
    FileChannel channel =
        FileChannel.open(path, StandardOpenOption.CREATE, StandardOpenOption.WRITE);
    try {
      if (channel.tryLock() == null) {
        String holder = new String(Files.readAllBytes(path), UTF_8);
        throw LockFailures.alreadyLocked(
            pipeline, holder.matches("firn pid \\d+") ? holder : "another command");
      }
      channel.truncate(0).write(ByteBuffer.wrap(self.getBytes(UTF_8)));
      return channel;
    } catch (IOException | RuntimeException e) {
      channel.close();
      throw e;
    }
  }

  @Override
  public void close() {
    try {
      channel.close();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } finally {
      HELD.remove(path);
    }
  }
}
