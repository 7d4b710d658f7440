package dev.firn.engine.internal.maintenance;

import dev.firn.writer.maintenance.MaintenanceJob;
import dev.firn.writer.maintenance.TableMaintenance;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Semaphore;
import java.util.function.Predicate;

/**
 * The compactions that are under way, and the tables that wait for their turn. A service keeps them
 * from one cycle to the next, as a large one may take longer than any cycle lasts. Only the thread
 * that commits may call it.
 */
public final class RunningCompactions implements AutoCloseable {
  record Job(String table, MaintenanceJob work, boolean large) {}

  private final List<Job> jobs = new ArrayList<>();

  /** Through which writer each table that has a job would commit it. */
  private final Map<String, TableMaintenance> owners = new HashMap<>();

  /** The tables that may have a large compaction due, in the order in which they get the thread. */
  private final Set<String> waiting = new LinkedHashSet<>();

  private final Semaphore workSignal = new Semaphore(1);

  /** Gives up the compactions of all other tables. */
  public void retainTables(Predicate<String> stays) {
    jobs().stream().filter(job -> !stays.test(job.table)).forEach(this::end);
    waiting.removeIf(stays.negate());
  }

  @Override
  public void close() {
    retainTables(table -> false);
  }

  /** Has a permit when there may be something to commit or to plan. */
  Semaphore workSignal() {
    return workSignal;
  }

  List<Job> jobs() {
    return List.copyOf(jobs);
  }

  void start(Job job, TableMaintenance owner) {
    Runnable work =
        () -> {
          try {
            job.work.run();
          } finally {
            workSignal.release();
          }
        };
    jobs.add(job);
    owners.put(job.table, owner);
    new Thread(work, "firn-maintenance").start();
  }

  /** Closes a job, which removes its files unless it was committed. */
  void end(Job job) {
    jobs.remove(job);
    if (jobs.stream().noneMatch(other -> other.table.equals(job.table))) {
      owners.remove(job.table);
    }
    job.work.close();
  }

  /** Leaves a table's compactions to its new writer, or gives them up if that cannot take them. */
  void handOver(String table, TableMaintenance newOwner) {
    TableMaintenance earlier = owners.get(table);
    if (earlier == null || earlier.equals(newOwner)) {
      return;
    }
    if (takesOver(newOwner, earlier)) {
      owners.put(table, newOwner);
    } else {
      retainTables(other -> !other.equals(table));
    }
  }

  private static boolean takesOver(TableMaintenance newOwner, TableMaintenance earlier) {
    try {
      return newOwner.takeOverCompactions(earlier);
    } catch (RuntimeException e) {
      // Planning reads the same metadata next, and reports a failure as this table's alone.
      return false;
    }
  }

  void addWaiting(String table) {
    waiting.add(table);
  }

  Optional<String> takeLongestWaiting() {
    Optional<String> first = waiting.stream().findFirst();
    first.ifPresent(waiting::remove);
    return first;
  }
}
