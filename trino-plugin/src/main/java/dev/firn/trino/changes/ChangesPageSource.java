package dev.firn.trino.changes;

import static io.trino.spi.StandardErrorCode.GENERIC_INTERNAL_ERROR;
import static java.util.concurrent.TimeUnit.MILLISECONDS;

import dev.firn.feed.Changes;
import dev.firn.trino.lake.LakeReader;
import io.trino.spi.Page;
import io.trino.spi.TrinoException;
import io.trino.spi.connector.ConnectorPageSource;
import io.trino.spi.connector.MemoryContext;
import io.trino.spi.connector.SourcePage;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.jspecify.annotations.Nullable;

/**
 * The pages of one split. The feed pushes batches and Trino pulls pages, so the feed runs on a
 * thread of its own, which waits while {@link #MAX_QUEUED_BYTES} of pages are not taken.
 */
final class ChangesPageSource implements ConnectorPageSource {
  private static final long MAX_QUEUED_BYTES = 4 << 20;

  /** How often Trino is told the memory in use while a long sort gives no page. */
  private static final long REPORT_MILLIS = 500;

  /**
   * Arrow's memory, which is outside the heap, for all splits of this JVM. As it fills, each sort
   * spills to disk sooner. It is a class of its own so that it loads only after {@link LakeReader}
   * has checked the JVM's options, without which Arrow fails obscurely.
   */
  private static final class SharedMemory {
    static final BufferAllocator ROOT =
        new RootAllocator(Math.max(1L << 30, Runtime.getRuntime().maxMemory() / 8));

    private SharedMemory() {}
  }

  private record Reading(Changes changes, BufferAllocator allocator) {}

  private final MemoryContext memory;
  private final Queue<Page> pages = new ArrayDeque<>();
  private final Thread reader;
  private volatile @Nullable Reading reading;
  private CompletableFuture<?> readable = NOT_BLOCKED;
  private long queuedBytes;
  private long readNanos;
  private boolean ended;
  private boolean closed;
  private @Nullable TrinoException failure;

  private ChangesPageSource(
      LakeReader lake, Supplier<Changes> open, List<ChangesColumn> columns, MemoryContext memory) {
    this.memory = memory;
    this.reader = new Thread(() -> run(lake, open, columns), "firn-changes");
    reader.setDaemon(true);
  }

  static ChangesPageSource start(
      LakeReader lake, Supplier<Changes> open, List<ChangesColumn> columns, MemoryContext memory) {
    ChangesPageSource source = new ChangesPageSource(lake, open, columns, memory);
    source.reader.start();
    return source;
  }

  @Override
  public long getCompletedBytes() {
    Reading now = reading;
    return now == null ? 0 : now.changes().bytesRead();
  }

  @Override
  public synchronized long getReadTimeNanos() {
    return readNanos;
  }

  @Override
  public synchronized boolean isFinished() {
    return closed || (ended && failure == null && pages.isEmpty());
  }

  @Override
  public synchronized CompletableFuture<?> isBlocked() {
    if (ended || closed || !pages.isEmpty()) {
      return NOT_BLOCKED;
    }
    if (readable.isDone()) {
      readable =
          new CompletableFuture<Boolean>().completeOnTimeout(true, REPORT_MILLIS, MILLISECONDS);
    }
    return readable;
  }

  @Override
  public @Nullable SourcePage getNextSourcePage() {
    Page page;
    long held;
    synchronized (this) {
      if (failure != null) {
        throw failure;
      }
      page = pages.poll();
      queuedBytes -= page == null ? 0 : page.getRetainedSizeInBytes();
      held = queuedBytes;
      notifyAll();
    }
    Reading now = reading;
    memory.setBytes(held + (now == null ? 0 : now.allocator().getAllocatedMemory()));
    return page == null ? null : SourcePage.create(page);
  }

  @Override
  public void close() {
    synchronized (this) {
      closed = true;
      pages.clear();
      notifyAll();
    }
    reader.interrupt();
    memory.setBytes(0);
  }

  private void run(LakeReader lake, Supplier<Changes> open, List<ChangesColumn> columns) {
    TrinoException failed = null;
    long start = System.nanoTime();
    try {
      ChangesErrors.call(lake, () -> read(open.get(), columns));
    } catch (TrinoException e) {
      failed = e;
    } catch (Throwable e) {
      // Errors too, or the query would wait for ever.
      failed = new TrinoException(GENERIC_INTERNAL_ERROR, "Cannot read the changes: " + e, e);
    }
    CompletableFuture<?> waiting;
    synchronized (this) {
      failure = failed;
      ended = true;
      readNanos = System.nanoTime() - start;
      waiting = readable;
    }
    waiting.complete(null);
  }

  private Changes read(Changes changes, List<ChangesColumn> columns) {
    BufferAllocator root = SharedMemory.ROOT;
    try (BufferAllocator allocator = root.newChildAllocator("split", 0, root.getLimit())) {
      reading = new Reading(changes, allocator);
      changes.forEachBatch(allocator, batch -> put(ArrowPages.toPage(batch, columns)));
    }
    return changes;
  }

  private void put(Page page) {
    CompletableFuture<?> waiting;
    synchronized (this) {
      try {
        while (!closed && queuedBytes >= MAX_QUEUED_BYTES) {
          wait();
        }
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new CancellationException();
      }
      if (closed) {
        throw new CancellationException();
      }
      pages.add(page);
      queuedBytes += page.getRetainedSizeInBytes();
      waiting = readable;
    }
    // Outside the lock, because it runs Trino's listeners.
    waiting.complete(null);
  }
}
