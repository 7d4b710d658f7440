package dev.firn.mysql.internal.copy;

import static java.util.Objects.requireNonNull;

import dev.firn.catalog.FirnException;
import dev.firn.mysql.internal.connection.MySqlSession;
import dev.firn.source.SnapshotUnavailableException;
import dev.firn.source.table.TableName;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The connections of a snapshot, and the tables on which each holds a metadata lock. MySQL releases
 * that after each read, and MariaDB only with the connection. Thread-safe.
 */
final class SnapshotSessions implements AutoCloseable {
  private static final String STOPPED = "The copy was stopped.";

  private final Map<MySqlSession, Set<TableName>> locks = new HashMap<>();
  private final Deque<MySqlSession> idle = new ArrayDeque<>();
  private final Map<Thread, MySqlSession> borrowed = new HashMap<>();
  private String lossReason = "The copy has lost its connections, and goes on with new ones.";
  private boolean closed;

  synchronized void add(MySqlSession session) {
    locks.put(session, new HashSet<>());
    idle.add(session);
  }

  synchronized List<MySqlSession> all() {
    return List.copyOf(locks.keySet());
  }

  /** Waits for a free connection. The same thread must {@link #giveBack} it. */
  synchronized MySqlSession borrow() {
    try {
      while (idle.isEmpty() && !locks.isEmpty()) {
        wait();
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new FirnException.OutsideFailure(STOPPED, e);
    }
    MySqlSession session = idle.poll();
    if (session == null) {
      throw loss();
    }
    borrowed.put(Thread.currentThread(), session);
    return session;
  }

  synchronized void locked(MySqlSession session, TableName table) {
    requireOpen(session);
    requireNonNull(locks.get(session)).add(table);
  }

  /** Throws if the connection has been dropped, as whatever it has read may be incomplete. */
  synchronized void requireOpen(MySqlSession session) {
    if (!locks.containsKey(session)) {
      throw loss();
    }
  }

  /** Whether the connection that this thread has borrowed has been dropped. */
  synchronized boolean isCancelled() {
    MySqlSession session = borrowed.get(Thread.currentThread());
    return closed || (session != null && !locks.containsKey(session));
  }

  void giveBack(MySqlSession session) {
    boolean usable = true;
    try {
      session.execute("ROLLBACK TO SAVEPOINT unlocked");
    } catch (FirnException e) {
      usable = false;
      session.close();
    }
    synchronized (this) {
      borrowed.remove(Thread.currentThread());
      Set<TableName> held = usable ? locks.get(session) : null;
      if (held == null) {
        locks.remove(session);
      } else {
        if (!session.isMariaDb()) {
          held.clear();
        }
        idle.push(session);
      }
      notifyAll();
    }
  }

  synchronized Set<TableName> lockedTables() {
    return locks.values().stream().flatMap(Set::stream).collect(Collectors.toSet());
  }

  /** Drops the connections that hold a table's lock. The others go on reading. */
  void release(TableName table, String reason) {
    drop(held -> held.contains(table), reason);
  }

  @Override
  public void close() {
    synchronized (this) {
      closed = true;
    }
    drop(held -> true, null);
  }

  private void drop(Predicate<Set<TableName>> holds, @Nullable String reason) {
    List<Runnable> closings = new ArrayList<>();
    synchronized (this) {
      for (MySqlSession session : List.copyOf(locks.keySet())) {
        if (holds.test(requireNonNull(locks.get(session)))) {
          locks.remove(session);
          closings.add(idle.remove(session) ? session::close : session::abort);
          lossReason = reason == null ? lossReason : reason;
        }
      }
      notifyAll();
    }
    closings.forEach(Runnable::run);
  }

  private RuntimeException loss() {
    return closed
        ? new FirnException.OutsideFailure(STOPPED)
        : new SnapshotUnavailableException(lossReason);
  }
}
