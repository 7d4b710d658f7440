package dev.firn.engine.publish;

import java.time.Instant;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import org.apache.iceberg.Snapshot;

/** The progress and failures of publishing, for other threads to read. Thread-safe. */
public final class PublishingState {
  private final Set<String> changed = new HashSet<>();
  private final Map<String, Backlog> backlogs = new HashMap<>();
  private final Map<String, String> failures = new TreeMap<>();
  private long recordsSent;

  private record Backlog(int commits, Instant oldest) {}

  /** The records that the broker has confirmed since the engine was made. */
  public synchronized long recordsSent() {
    return recordsSent;
  }

  /** The commits that are known to wait, over all tables. */
  public synchronized long backlogCommits() {
    return backlogs.values().stream().mapToLong(Backlog::commits).sum();
  }

  /** When the oldest of those was made. */
  public synchronized Optional<Instant> oldestUnpublished() {
    return backlogs.values().stream().map(Backlog::oldest).min(Comparator.naturalOrder());
  }

  /** What has failed and not worked since, each with its remedy and without secrets. */
  public synchronized List<String> failures() {
    return List.copyOf(failures.values());
  }

  /** Tells the publisher, if there is one, that a table has a new commit. */
  public synchronized void committed(String table) {
    changed.add(table);
  }

  synchronized Set<String> takeChanged() {
    Set<String> taken = Set.copyOf(changed);
    changed.clear();
    return taken;
  }

  synchronized void recordSent() {
    recordsSent++;
  }

  synchronized void setBacklog(String table, Collection<Snapshot> commits) {
    if (commits.isEmpty()) {
      backlogs.remove(table);
    } else {
      Instant oldest = Instant.ofEpochMilli(commits.iterator().next().timestampMillis());
      backlogs.put(table, new Backlog(commits.size(), oldest));
    }
  }

  /** Returns whether the subject had no failure before. */
  synchronized boolean recordFailure(String subject, String reason) {
    return failures.put(subject, reason) == null;
  }

  /** Returns whether the subject had failed. */
  synchronized boolean clearFailure(String subject) {
    return failures.remove(subject) != null;
  }

  synchronized void reset() {
    backlogs.clear();
    failures.clear();
  }
}
