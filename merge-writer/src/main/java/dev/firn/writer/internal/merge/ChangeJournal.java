package dev.firn.writer.internal.merge;

import dev.firn.columnar.arrow.SpillFile;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.writer.internal.files.WriteLayout;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.apache.arrow.memory.BufferAllocator;
import org.jspecify.annotations.Nullable;

/**
 * The changes of a pending commit that have left memory, kept on local disk so that they can be
 * merged again if another writer commits first.
 */
public final class ChangeJournal {
  private final Path folder;
  private @Nullable SpillFile file;
  private int batches;

  public ChangeJournal(Path folder) {
    this.folder = folder;
  }

  public boolean isEmpty() {
    return batches == 0;
  }

  public void append(List<ChangeBatch> changes) {
    try {
      if (file == null) {
        file = new SpillFile(folder);
      }
      for (ChangeBatch batch : changes) {
        batch.writeTo(file.channel().position(file.channel().size()));
        batches++;
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Passes every batch again, in order and in groups of about the given size. */
  public void replay(
      WriteLayout layout,
      BufferAllocator allocator,
      long groupBytes,
      Consumer<List<ChangeBatch>> receiver) {
    if (file == null) {
      return;
    }
    List<ChangeBatch> group = new ArrayList<>();
    try {
      file.channel().position(0);
      long bytes = 0;
      for (int left = batches - 1; left >= 0; left--) {
        ChangeBatch batch = new ChangeBatch(layout.fields(), allocator);
        group.add(batch);
        batch.readFrom(file.channel(), allocator);
        bytes += batch.estimatedBytes();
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

  public void clear() {
    SpillFile closing = file;
    file = null;
    batches = 0;
    if (closing != null) {
      closing.close();
    }
  }
}
