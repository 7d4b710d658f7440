package dev.firn.catalog.concurrent;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.failure.Failures;
import java.util.Iterator;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntFunction;
import java.util.function.IntToLongFunction;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The results of {@link Overlap#readAhead}, for one thread. A result that {@link #next} returns is
 * the caller's. Those that were fetched and never returned are closed with this, if they are {@link
 * AutoCloseable}.
 */
public final class ReadAhead<R> implements Iterator<R>, AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(ReadAhead.class);

  private final int count;
  private final Map<Integer, R> fetched = new ConcurrentHashMap<>();
  private final TaskGroup tasks;
  private int next;

  ReadAhead(int count, IntToLongFunction bytes, IntFunction<R> fetch) {
    this.count = count;
    this.tasks =
        new TaskGroup(
                count, Overlap.MAX_FILES, bytes, index -> fetched.put(index, fetch.apply(index)))
            .keepingResults();
  }

  @Override
  public boolean hasNext() {
    return next < count;
  }

  @Override
  public R next() {
    if (!hasNext()) {
      throw new NoSuchElementException();
    }
    tasks.take(next);
    return requireNonNull(fetched.remove(next++));
  }

  @Override
  public void close() {
    next = count;
    tasks.stop();
    for (R unused : fetched.values()) {
      if (unused instanceof AutoCloseable resource) {
        try {
          resource.close();
        } catch (Exception e) {
          LOG.warn("Could not close what was read ahead: {}", Failures.describe(e));
        }
      }
    }
    fetched.clear();
  }
}
