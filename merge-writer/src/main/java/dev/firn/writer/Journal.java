package dev.firn.writer;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.apache.arrow.memory.BufferAllocator;
import org.jspecify.annotations.Nullable;

/**
 * The changes of an open commit that have left memory, kept on local disk so that they can be
 * merged again if another writer gets in first. The file has no name, so a killed process leaves
 * nothing.
 */
final class Journal {
  private static final int BUFFER_BYTES = 1 << 16;

  private final Path folder;
  private @Nullable FileChannel file;
  private int batches;

  Journal(Path folder) {
    this.folder = folder;
  }

  boolean isEmpty() {
    return batches == 0;
  }

  void append(List<ChangeBatch> changes) {
    try {
      if (file == null) {
        file =
            FileChannel.open(
                createFile(),
                StandardOpenOption.READ,
                StandardOpenOption.WRITE,
                StandardOpenOption.DELETE_ON_CLOSE);
      }
      OutputStream end = Channels.newOutputStream(file.position(file.size()));
      DataOutputStream out = new DataOutputStream(new BufferedOutputStream(end, BUFFER_BYTES));
      for (ChangeBatch batch : changes) {
        batch.writeTo(out);
        batches++;
      }
      out.flush();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Passes every batch again, in order and in groups of about the given size. */
  void replay(
      Layout layout,
      BufferAllocator allocator,
      long groupBytes,
      Consumer<List<ChangeBatch>> receiver) {
    if (file == null) {
      return;
    }
    List<ChangeBatch> group = new ArrayList<>();
    try {
      InputStream start = Channels.newInputStream(file.position(0));
      DataInputStream in = new DataInputStream(new BufferedInputStream(start, BUFFER_BYTES));
      long bytes = 0;
      for (int left = batches - 1; left >= 0; left--) {
        ChangeBatch batch = new ChangeBatch(layout.fields(), allocator);
        group.add(batch);
        batch.readFrom(in, allocator);
        bytes += batch.bytes();
        if (bytes > groupBytes || left == 0) {
          receiver.accept(group);
          group.forEach(ChangeBatch::close);
          group.clear();
          bytes = 0;
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } finally {
      group.forEach(ChangeBatch::close);
    }
  }

  void clear() {
    FileChannel closing = file;
    file = null;
    batches = 0;
    try {
      if (closing != null) {
        closing.close();
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private Path createFile() throws IOException {
    try {
      return Files.createTempFile(Files.createDirectories(folder), "journal-", null);
    } catch (IOException e) {
      return Files.createTempFile("firn-journal-", null);
    }
  }
}
