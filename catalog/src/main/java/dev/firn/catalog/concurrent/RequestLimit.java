package dev.firn.catalog.concurrent;

import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CountDownLatch;
import org.jspecify.annotations.Nullable;

/**
 * The one limit on this process's requests in flight, to object stores and REST catalogs.
 *
 * <p>Each request belongs to a group, such as one table's data files. It starts only while its
 * group has fewer requests in flight than there are places free. So one group never has over half
 * of the places, and a table that is busy, throttled or stalled leaves room for the others.
 * Otherwise requests start in the order in which they came.
 *
 * <p>A place is held for one request with its retries, and never while waiting for another thread
 * that needs one. That is why nested work cannot deadlock here.
 */
public final class RequestLimit {
  /** The most requests in flight. */
  public static final int MAX_REQUESTS = Math.max(1, Integer.getInteger("firn.max-requests", 64));

  private static final RequestLimit PROCESS = new RequestLimit(MAX_REQUESTS);

  /** An upload of this size holds its place for much longer than a commit's requests do. */
  private static final long LARGE_UPLOAD_BYTES = 1 << 20;

  /** One request, from sending it to the last byte of the reply. */
  @FunctionalInterface
  public interface Request<T extends @Nullable Object, E extends Exception> {
    T send() throws E;
  }

  private record Waiter(String group, CountDownLatch admitted) {}

  private final ThreadLocal<Boolean> holdsPlace = ThreadLocal.withInitial(() -> false);
  private final Map<String, Integer> inFlight = new HashMap<>();
  private final Queue<Waiter> waiters = new ArrayDeque<>();
  private int free;

  RequestLimit(int places) {
    free = places;
  }

  public static RequestLimit ofProcess() {
    return PROCESS;
  }

  /** Sizes a client's pool of connections for the limit, unless the user has chosen a size. */
  public static void sizePool(Map<String, String> properties, String property) {
    properties.putIfAbsent(property, Integer.toString(MAX_REQUESTS));
  }

  /**
   * The group of a request for a file: its table's data folder or metadata folder. All large
   * uploads are one group, so that copies and compactions together leave room for commits.
   *
   * @param path a location, or a key within a bucket
   */
  public static String groupOf(String path, long uploadedBytes) {
    if (uploadedBytes >= LARGE_UPLOAD_BYTES) {
      return "large uploads";
    }
    int scheme = path.indexOf("://");
    int start = scheme < 0 ? 0 : path.indexOf('/', scheme + 3) + 1;
    int data = path.lastIndexOf("/data/");
    boolean metadata = path.lastIndexOf("/metadata/") > data;
    int end = metadata || data < 0 ? path.lastIndexOf('/') : data;
    return path.substring(start, Math.max(start, end));
  }

  /**
   * Sends a request once it has a place. A request that it makes itself, such as for a token, uses
   * the same place.
   *
   * @throws CancellationException if the thread is interrupted while it waits for a place
   */
  public <T extends @Nullable Object, E extends Exception> T send(
      String group, Request<T, E> request) throws E {
    if (holdsPlace.get()) {
      return request.send();
    }
    Overlap.beforeWaiting();
    acquire(group);
    holdsPlace.set(true);
    try {
      return request.send();
    } finally {
      holdsPlace.remove();
      release(group);
    }
  }

  private void acquire(String group) {
    Waiter waiter;
    synchronized (this) {
      // Those that wait cannot start, or a release would have admitted them.
      if (tryAdmit(group)) {
        return;
      }
      waiter = new Waiter(group, new CountDownLatch(1));
      waiters.add(waiter);
    }
    try {
      waiter.admitted.await();
    } catch (InterruptedException e) {
      synchronized (this) {
        if (!waiters.remove(waiter)) {
          release(group);
        }
      }
      Thread.currentThread().interrupt();
      throw new CancellationException("Interrupted while waiting to send a request");
    }
  }

  private synchronized void release(String group) {
    free++;
    inFlight.computeIfPresent(group, (unused, count) -> count == 1 ? null : count - 1);
    for (Iterator<Waiter> queue = waiters.iterator(); free > 0 && queue.hasNext(); ) {
      Waiter waiter = queue.next();
      if (tryAdmit(waiter.group)) {
        queue.remove();
        waiter.admitted.countDown();
      }
    }
  }

  private boolean tryAdmit(String group) {
    if (inFlight.getOrDefault(group, 0) >= free) {
      return false;
    }
    free--;
    inFlight.merge(group, 1, Integer::sum);
    return true;
  }
}
