package dev.firn.writer.maintenance;

import dev.firn.catalog.concurrent.Overlap;
import dev.firn.writer.internal.commit.FileReplacement;
import dev.firn.writer.internal.files.FileRewrite;
import dev.firn.writer.internal.files.MergeContext;
import dev.firn.writer.internal.files.UncommittedFiles;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.iceberg.DataFile;

/**
 * The rewrite of some of a table's files, in any number of partitions and for one commit. It runs
 * on a thread of its own while the table takes other commits.
 *
 * <p>It writes the rows that were live when it was planned, and remembers where each went. The
 * commits in between go on deleting from the old files. When it is committed, by the writer's own
 * thread and between two of those commits, whatever the old files have lost since is deleted from
 * the new ones. So neither waits for the other, and neither has to be done again. If an old file
 * has left the table in the meantime, only the {@link CompactionTask} that has it is thrown away.
 */
public final class Compaction implements MaintenanceJob, FileReplacement {
  /**
   * A budget apart from ingestion's, so that a compaction cannot make ingestion run out of memory.
   */
  private static final long MAX_OFF_HEAP_BYTES = 1L << 30;

  /** So many failures may mean an outage, in which each further task would wait in vain. */
  private static final int MAX_FAILURES = 4;

  /** Some new files could not be written. Their rows are as they were, and the writer can go on. */
  public static final class FailedException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    private final transient Set<String> files;

    private FailedException(Throwable cause, Set<String> files) {
      super(cause);
      this.files = files;
    }

    /** The locations of the old files whose rewrites have failed. */
    public Set<String> files() {
      return files;
    }
  }

  private final BufferAllocator allocator = new RootAllocator(MAX_OFF_HEAP_BYTES);
  private final List<CompactionTask> tasks;
  private final UncommittedFiles newFiles;
  private final long cost;
  private final AtomicInteger failures = new AtomicInteger();
  private final List<CompactionTask> applied = new ArrayList<>();
  private volatile boolean anyWritten;
  private volatile boolean finishing;
  private volatile boolean hasRun;
  private volatile boolean closing;
  private volatile boolean mayBeCommitted;

  Compaction(List<FileRewrite> rewrites, long cost, UncommittedFiles newFiles) {
    this.tasks = rewrites.stream().map(rewrite -> new CompactionTask(rewrite, allocator)).toList();
    this.cost = cost;
    this.newFiles = newFiles;
  }

  /** Writes the new files. A failure is kept for {@link TableMaintenance#commit}. */
  @Override
  public synchronized void run() {
    try {
      Overlap.forEach(tasks, CompactionTask::memoryBytes, this::runIfWanted);
    } finally {
      hasRun = true;
    }
  }

  /**
   * Makes {@link #run} end as soon as there is something to commit: the tasks under way are
   * finished, and the others left out. The first, which has waited longest, always runs.
   */
  @Override
  public void finishEarly() {
    finishing = true;
  }

  @Override
  public boolean hasRun() {
    return hasRun;
  }

  /** The work that it takes, as bytes: the live ones of its files, and some for opening each. */
  @Override
  public long cost() {
    return cost;
  }

  /** Stops the work, waits for that, and removes the files unless they were committed. */
  @Override
  public void close() {
    closing = true;
    synchronized (this) {
      try (allocator) {
        tasks.forEach(CompactionTask::close);
        newFiles.deleteExcept(location -> mayBeCommitted);
      }
    }
  }

  @Override
  public synchronized boolean applyTo(MergeContext work) {
    applied.clear();
    for (CompactionTask task : tasks) {
      if (task.applyTo(work)) {
        applied.add(task);
      }
    }
    return !applied.isEmpty();
  }

  /** The files that its commit has added. */
  public synchronized List<DataFile> written() {
    return applied.stream().flatMap(task -> task.written().stream()).toList();
  }

  @Override
  public void setMayBeCommitted(boolean maybe) {
    mayBeCommitted = maybe;
  }

  @Override
  public void committed(Set<String> used) {
    newFiles.deleteExcept(used::contains);
  }

  boolean isClosed() {
    return closing;
  }

  /** The files that it was planned for. */
  List<String> inputs() {
    return inputsOf(tasks);
  }

  /** How many files its commit has removed. */
  synchronized int replacedFiles() {
    return applied.stream().mapToInt(task -> task.inputs().size()).sum();
  }

  /** The first failure among the tasks that its commit has left out. */
  synchronized Optional<FailedException> failure() {
    List<CompactionTask> failed =
        tasks.stream().filter(task -> task.failure().isPresent()).toList();
    return failed.stream()
        .findFirst()
        .flatMap(CompactionTask::failure)
        .map(cause -> new FailedException(cause, Set.copyOf(inputsOf(failed))));
  }

  private static List<String> inputsOf(List<CompactionTask> some) {
    return some.stream().flatMap(task -> task.inputs().stream()).map(DataFile::location).toList();
  }

  private void runIfWanted(CompactionTask task) {
    boolean leftOut = finishing && anyWritten && !task.equals(tasks.get(0));
    if (closing || leftOut || failures.get() >= MAX_FAILURES) {
      return;
    }
    if (task.run(newFiles, () -> closing)) {
      anyWritten = true;
    } else {
      failures.incrementAndGet();
    }
  }
}
