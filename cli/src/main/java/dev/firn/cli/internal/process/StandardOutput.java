package dev.firn.cli.internal.process;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import java.io.FileDescriptor;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * The kind of thing that standard output is connected to. It decides whether Firn can know that
 * what it wrote has been stored.
 */
public enum StandardOutput {
  /** A terminal, or another device that takes each write at once. */
  TERMINAL,
  FILE,
  /** A pipe or a socket: it takes bytes that its reader may never get to. */
  PIPE,
  /** The null device, or an output of unknown kind. */
  NOWHERE;

  private static final Path DESCRIPTOR = Path.of("/dev/fd/1");
  private static final int TYPE_BITS = 0xf000;
  private static final int CHARACTER_DEVICE = 0x2000;
  private static final int REGULAR_FILE = 0x8000;

  public static StandardOutput detect() {
    try {
      return switch ((Integer) Files.getAttribute(DESCRIPTOR, "unix:mode") & TYPE_BITS) {
        case REGULAR_FILE -> FILE;
        case CHARACTER_DEVICE ->
            Files.isSameFile(DESCRIPTOR, Path.of("/dev/null")) ? NOWHERE : TERMINAL;
        default -> PIPE;
      };
    } catch (IOException | UnsupportedOperationException e) {
      return NOWHERE;
    }
  }

  /** Returns once what has been flushed would outlast a crash of the machine. */
  public void sync() {
    if (this != FILE) {
      return;
    }
    try {
      FileDescriptor.out.sync();
    } catch (IOException e) {
      throw new FirnException.OutsideFailure(
          "The output could not be written to disk, so the cursor has not moved: %s."
              .formatted(Failures.describe(e)),
          e);
    }
    try (FileChannel folder = FileChannel.open(DESCRIPTOR.toRealPath().resolveSibling("."))) {
      folder.force(true);
    } catch (IOException e) {
      // Syncing the folder makes a new file's name durable. It is skipped if the file has been
      // unlinked, or if this user cannot open the folder.
    }
  }
}
