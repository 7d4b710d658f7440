package dev.firn.engine.runtime;

import dev.firn.catalog.FirnException;
import dev.firn.engine.context.TableTasks;
import dev.firn.engine.internal.absence.AbsentTables;
import dev.firn.source.support.NameSuggestions;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * What a session has been asked to do with single tables, by its command or by {@link TableTasks}.
 * Tables go by their names in the lake.
 */
final class SessionTasks {
  private final SessionGoal.RecopyRequest ofCommand;
  private final TableTasks queue;
  private final AbsentTables absent;
  private final Set<TableTasks.Task> started = new HashSet<>();

  /** The tables that have been copied or parked since they were last asked for. */
  private final Set<String> served = new HashSet<>();

  private List<TableTasks.Task> accepted = List.of();
  private List<String> tables = List.of();
  private long seen;

  SessionTasks(SessionGoal goal, TableTasks queue, AbsentTables absent) {
    this.ofCommand = goal.recopy();
    this.queue = queue;
    this.absent = absent;
  }

  boolean hasNew() {
    return queue.count() != seen;
  }

  /** Takes up the tasks that have come, for the plan that is about to be made. */
  void accept() {
    seen = queue.count();
    List<TableTasks.Task> open = queue.open();
    for (TableTasks.Task task : open) {
      if (!accepted.contains(task)) {
        served.removeIf(table -> asksForCopy(task, table));
        absent.all().stream()
            .filter(table -> asksForCopy(task, table.name()))
            .forEach(table -> table.retries().tryNow());
      }
    }
    accepted = open;
    started.retainAll(open);
  }

  /** Refuses what is asked of a table that is not among these. */
  void setTables(List<String> names) {
    tables = names;
    for (String name : ofCommand.tables()) {
      if (!names.contains(name) && !served.contains(name)) {
        throw unknown(name, " to copy again");
      }
    }
    for (TableTasks.Task task : accepted) {
      if (task instanceof TableTasks.Recopy recopy
          && !names.contains(recopy.table())
          && !served.contains(recopy.table())) {
        task.result().completeExceptionally(unknown(recopy.table(), " to copy again"));
      } else if (task instanceof TableTasks.Work<?> work && !names.contains(work.table())) {
        task.result().completeExceptionally(unknown(work.table(), ""));
      }
    }
  }

  boolean asksForAll() {
    return ofCommand.all() || accepted.stream().anyMatch(TableTasks.RecopyAll.class::isInstance);
  }

  /** Whether someone waits for a task's result. */
  boolean isAnyOpen() {
    return !accepted.isEmpty() && accepted.stream().anyMatch(task -> !task.result().isDone());
  }

  /** Whether a person has asked for a new copy of a table. */
  boolean asksForCopy(String table) {
    return ofCommand.includes(table) || accepted.stream().anyMatch(t -> asksForCopy(t, table));
  }

  /** The same, unless this session has since made that copy, or parked the table. */
  boolean isCopyDue(String table) {
    return !served.contains(table) && asksForCopy(table);
  }

  void served(String table) {
    served.add(table);
  }

  /** Fails the tasks that ask for a table's copy. Returns false if it is the command that asks. */
  boolean refuseCopy(String table, FirnException cause) {
    accepted.stream()
        .filter(task -> asksForCopy(task, table))
        .forEach(task -> task.result().completeExceptionally(cause));
    return !ofCommand.includes(table);
  }

  /** The next work that waits for a table. */
  Optional<TableTasks.Work<?>> takeWork(String table) {
    for (TableTasks.Task task : accepted) {
      if (task instanceof TableTasks.Work<?> work
          && work.table().equals(table)
          && !work.result().isDone()
          && started.add(task)) {
        return Optional.of(work);
      }
    }
    return Optional.empty();
  }

  /** Completes the copies whose tables are back or parked, given why each parked one is. */
  void complete(Map<String, String> parked) {
    for (TableTasks.Task task : accepted) {
      if (task instanceof TableTasks.Recopy recopy && isOver(recopy.table(), parked)) {
        recopy.result().complete(Optional.ofNullable(parked.get(recopy.table())));
      } else if (task instanceof TableTasks.RecopyAll all
          && tables.stream().allMatch(table -> isOver(table, parked))) {
        all.result().complete(null);
      }
    }
  }

  private boolean isOver(String table, Map<String, String> parked) {
    return served.contains(table)
        && (parked.containsKey(table)
            || absent.all().stream().noneMatch(away -> away.name().equals(table)));
  }

  private static boolean asksForCopy(TableTasks.Task task, String table) {
    return !task.result().isDone()
        && (task instanceof TableTasks.RecopyAll
            || (task instanceof TableTasks.Recopy recopy && recopy.table().equals(table)));
  }

  private FirnException unknown(String name, String purpose) {
    return new FirnException.BadSettings(
        "The pipeline has no table %s%s.%s"
            .formatted(name, purpose, NameSuggestions.hint(name, tables)));
  }
}
