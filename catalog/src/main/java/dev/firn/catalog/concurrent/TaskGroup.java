package dev.firn.catalog.concurrent;

import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.function.IntConsumer;
import java.util.function.IntToLongFunction;
import org.jspecify.annotations.Nullable;

/**
 * The numbered tasks of one call to {@link Overlap}. They start in order, on the owner's thread or
 * on a helper's.
 *
 * <p>Helpers need a thread and memory from what the process has for them, and a group gets no more
 * of either than it leaves free. For threads, the nested groups of one table count as one, so that
 * a stalled table leaves some to the others. The owner needs neither, and waits only for tasks that
 * are running. So some task can always go on, however deeply groups are nested.
 */
final class TaskGroup {
  private static final int NONE = -1;
  private static final AtomicInteger FREE_THREADS =
      new AtomicInteger(3 * RequestLimit.MAX_REQUESTS);
  private static final AtomicLong FREE_BYTES =
      new AtomicLong(Math.min(256L << 20, Runtime.getRuntime().maxMemory() / 8));
  private static final Executor THREADS =
      new ThreadPoolExecutor(
          0,
          Integer.MAX_VALUE,
          2,
          TimeUnit.SECONDS,
          new SynchronousQueue<>(),
          task -> DaemonThreads.newThread("firn-overlap", task));

  /** A group whose task a thread is running, and the group whose task has called that one. */
  private record Frame(TaskGroup group, @Nullable Frame outer) {}

  private static final ThreadLocal<Frame> CURRENT = new ThreadLocal<>();

  private final int count;
  private final int maxThreads;
  private final IntToLongFunction bytes;
  private final IntConsumer task;
  private final ClassLoader classLoader = Thread.currentThread().getContextClassLoader();

  /** Counts the helpers of this group, and of those that count as one with it. */
  private final AtomicInteger threadsHeld;

  private boolean perTable;
  private boolean keepsResults;

  private final Set<Thread> helperThreads = new HashSet<>();
  private final Map<Integer, Long> reserved = new HashMap<>();
  private final BitSet succeeded = new BitSet();
  private long reservedBytes;
  private int started;
  private int taken;
  private int helpers;
  private boolean hasHadHelpers;
  private boolean stopped;
  private boolean interrupted;
  private @Nullable Throwable failure;

  TaskGroup(int count, int maxThreads, IntToLongFunction bytes, IntConsumer task) {
    this.count = count;
    this.maxThreads = maxThreads;
    this.bytes = bytes;
    this.task = task;
    Frame outer = CURRENT.get();
    this.threadsHeld =
        outer == null || outer.group.perTable ? new AtomicInteger() : outer.group.threadsHeld;
  }

  /** Makes the tasks independent: a failure stops no other, and each has its own threads. */
  TaskGroup perTable() {
    perTable = true;
    return this;
  }

  /** Has each task's memory count until {@link #take}, and bounds how far the tasks run ahead. */
  TaskGroup keepingResults() {
    keepsResults = true;
    return this;
  }

  static void addHelpersToCurrent() {
    for (Frame frame = CURRENT.get(); frame != null; frame = frame.outer) {
      frame.group.addHelper();
    }
  }

  /** Runs all tasks, on at least this many threads if they are to be had. */
  void runAll(int threads) {
    try {
      int first = startOnOwner();
      for (int more = 1; more < threads; more++) {
        addHelper();
      }
      for (int index = first; index != NONE; index = startOnOwner()) {
        run(index);
      }
    } finally {
      stop();
    }
    throwFailure();
  }

  /** Returns when a task has succeeded. Tasks are taken in their order. */
  void take(int index) {
    boolean own;
    synchronized (this) {
      own = started == index && startOnOwner() != NONE;
    }
    if (own) {
      run(index);
    }
    await(() -> succeeded.get(index) || stopped);
    synchronized (this) {
      if (!stopped) {
        taken = index + 1;
        releaseBytes(index);
        if (hasHadHelpers) {
          addHelper();
        }
        return;
      }
    }
    stop();
    throwFailure();
  }

  /** Starts no more tasks, and waits for those that are running. */
  void stop() {
    synchronized (this) {
      stopped = true;
    }
    await(() -> helpers == 0);
    synchronized (this) {
      Set.copyOf(reserved.keySet()).forEach(this::releaseBytes);
    }
  }

  private synchronized void throwFailure() {
    if (failure != null) {
      throw ParallelTasks.unchecked(failure);
    }
  }

  private synchronized int startOnOwner() {
    return stopped || started == count ? NONE : started++;
  }

  private synchronized int startOnHelper() {
    if (stopped
        || interrupted
        || started == count
        || (keepsResults && started - taken >= 2 * maxThreads)
        || threadsHeld.get() > FREE_THREADS.get()) {
      return NONE;
    }
    long needed = bytes.applyAsLong(started);
    if (needed > 0) {
      if (FREE_BYTES.addAndGet(-needed) < reservedBytes + needed) {
        FREE_BYTES.addAndGet(needed);
        return NONE;
      }
      reserved.put(started, needed);
      reservedBytes += needed;
    }
    return started++;
  }

  private void releaseBytes(int index) {
    Long held = reserved.remove(index);
    if (held != null) {
      reservedBytes -= held;
      FREE_BYTES.addAndGet(held);
    }
  }

  private synchronized void addHelper() {
    if (helpers + 1 >= maxThreads || started == count) {
      return;
    }
    boolean handedOver = false;
    try {
      int first = FREE_THREADS.decrementAndGet() < 0 ? NONE : startOnHelper();
      if (first != NONE) {
        handedOver = startHelper(first);
      }
    } finally {
      if (!handedOver) {
        FREE_THREADS.incrementAndGet();
      }
    }
  }

  private boolean startHelper(int first) {
    try {
      THREADS.execute(() -> help(first));
    } catch (OutOfMemoryError noThread) {
      // The system has no more threads to give. Those that are running will get to this task.
      releaseBytes(--started);
      return false;
    }
    helpers++;
    threadsHeld.incrementAndGet();
    hasHadHelpers = true;
    return true;
  }

  private void help(int first) {
    Thread thread = Thread.currentThread();
    try {
      // Flink loads a job's classes, and so its drivers and clients, through this loader.
      thread.setContextClassLoader(classLoader);
      synchronized (this) {
        helperThreads.add(thread);
        if (interrupted) {
          thread.interrupt();
        }
      }
      for (int index = first; index != NONE; index = startOnHelper()) {
        run(index);
      }
    } catch (RuntimeException | Error e) {
      fail(e);
    } finally {
      FREE_THREADS.incrementAndGet();
      synchronized (this) {
        helperThreads.remove(thread);
        helpers--;
        threadsHeld.decrementAndGet();
        notifyAll();
      }
    }
  }

  private void run(int index) {
    Frame outer = CURRENT.get();
    try {
      CURRENT.set(new Frame(this, outer));
      task.accept(index);
      synchronized (this) {
        succeeded.set(index);
      }
    } catch (RuntimeException | Error e) {
      fail(e);
    } finally {
      CURRENT.set(outer);
      synchronized (this) {
        if (!keepsResults) {
          releaseBytes(index);
        }
        notifyAll();
      }
    }
  }

  /** Keeps the first failure, unless a later one is an {@link Error}, which must not be hidden. */
  private synchronized void fail(Throwable thrown) {
    if (failure == null || (thrown instanceof Error && !(failure instanceof Error))) {
      failure = thrown;
    }
    stopped |= !perTable;
  }

  private void await(BooleanSupplier condition) {
    synchronized (this) {
      if (condition.getAsBoolean()) {
        return;
      }
    }
    addHelpersToCurrent();
    boolean wasInterrupted = false;
    synchronized (this) {
      while (!condition.getAsBoolean()) {
        try {
          wait();
        } catch (InterruptedException e) {
          wasInterrupted = true;
          interrupted = true;
          helperThreads.forEach(Thread::interrupt);
        }
      }
    }
    if (wasInterrupted) {
      Thread.currentThread().interrupt();
    }
  }
}
