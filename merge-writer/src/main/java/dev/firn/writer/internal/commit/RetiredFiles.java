package dev.firn.writer.internal.commit;

import dev.firn.writer.internal.files.UncommittedFiles;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.stream.Stream;
import org.apache.iceberg.io.FileIO;

/**
 * Files that left the table without a snapshot expiring, such as the earlier files of deleted keys.
 * They are deleted after a while, or on closing, since maintenance that began before then still
 * reads them. A killed run leaves them as orphans.
 */
final class RetiredFiles implements AutoCloseable {
  private static final Duration GRACE_PERIOD = Duration.ofHours(1);

  private record Retired(String location, long nanos) {}

  private final FileIO io;
  private final Deque<Retired> files = new ArrayDeque<>();

  RetiredFiles(FileIO io) {
    this.io = io;
  }

  /** Takes these, and deletes those that are due. */
  void add(Stream<String> locations) {
    long now = System.nanoTime();
    locations.forEach(location -> files.add(new Retired(location, now)));
    while (!files.isEmpty() && now - files.getFirst().nanos > GRACE_PERIOD.toNanos()) {
      UncommittedFiles.delete(io, files.removeFirst().location);
    }
  }

  @Override
  public void close() {
    UncommittedFiles.delete(io, files.stream().map(Retired::location).toList());
    files.clear();
  }
}
