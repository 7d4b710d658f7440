package dev.firn.writer.internal;

import static dev.firn.writer.internal.Change.ABSENT;

import dev.firn.writer.internal.ChangeBatch.Operation;
import dev.firn.writer.internal.TableShape.Rule;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;

/** What a table must hold: changes applied one at a time to a list of rows. */
final class TableModel {
  private final int keyColumns;
  private final boolean keyless;
  private final boolean soft;
  private final boolean nullKeepsValue;
  private final List<List<Object>> rows = new ArrayList<>();
  private final int version;
  private final Map<List<Object>, Long> deletedAt = new HashMap<>();
  private List<Object> moving;

  /** The key is the leading columns, and a soft delete's mark the last. */
  TableModel(TableShape shape) {
    keyColumns = shape.key().isEmpty() ? shape.schema().columns().size() : shape.key().size();
    soft = shape.rules().contains(Rule.SOFT_DELETES);
    nullKeepsValue = shape.rules().contains(Rule.NULL_KEEPS_VALUE);
    keyless = shape.key().isEmpty();
    version =
        shape.versioning() == null
            ? -1
            : shape
                .schema()
                .columns()
                .indexOf(shape.schema().findField(shape.versioning().fieldId()));
  }

  /** Returns a step that takes the model back to how it is now. */
  Runnable undo() {
    List<List<Object>> content = rows();
    Map<List<Object>, Long> deletes = Map.copyOf(deletedAt);
    return () -> {
      reset(content);
      deletedAt.putAll(deletes);
    };
  }

  void truncate() {
    deleteWhere(values -> true);
    deletedAt.clear();
  }

  /** Applies one change, or the two halves of a key change, unless it is late. */
  void apply(List<Change> changes) {
    if (version < 0) {
      changes.forEach(this::apply);
      return;
    }
    Change first = changes.get(0);
    Change last = changes.get(changes.size() - 1);
    if (first.operation() == Operation.DELETE || !key(first).equals(key(last))) {
      Long carried =
          version(first.values()) != null ? version(first.values()) : version(last.values());
      List<Object> old = live(first);
      Long stored = old == null ? null : version(old);
      Long deletes = carried != null ? carried : stored;
      if (deletes != null && (stored == null || deletes >= stored)) {
        deletedAt.merge(key(first), deletes, Math::max);
      }
      if (old != null && (stored == null || deletes >= stored)) {
        apply(first);
      }
    }
    if (last.operation() != Operation.DELETE && !isLate(last)) {
      apply(last);
    }
    moving = null;
  }

  private boolean isLate(Change upsert) {
    Object carried = upsert.values().get(version);
    List<Object> old = live(upsert);
    Long deleted = old == null ? deletedAt.get(key(upsert)) : null;
    if (carried instanceof Change.Rescued) {
      return false;
    }
    if (carried == ABSENT || (carried == null && nullKeepsValue)) {
      return deleted != null && moving == null;
    }
    long rank = carried == null ? -1 : (Long) carried;
    return deleted != null
        ? rank <= deleted
        : old != null && version(old) != null && rank < version(old);
  }

  private List<Object> key(Change change) {
    return change.values().subList(0, keyColumns);
  }

  private List<Object> live(Change change) {
    return liveRows().stream()
        .filter(row -> row.subList(0, keyColumns).equals(key(change)))
        .findAny()
        .orElse(null);
  }

  private Long version(List<Object> values) {
    return values.size() > version && values.get(version) instanceof Long number ? number : null;
  }

  List<List<Object>> rows() {
    return List.copyOf(rows);
  }

  List<List<Object>> liveRows() {
    return rows.stream().filter(this::isLive).toList();
  }

  void reset(List<List<Object>> content) {
    rows.clear();
    deletedAt.clear();
    rows.addAll(content);
  }

  void deleteWhere(Predicate<List<Object>> test) {
    liveRows().stream().filter(test).forEach(this::remove);
  }

  void apply(Change change) {
    switch (change.operation()) {
      case DELETE -> remove(change.values());
      case BEFORE -> moving = remove(change.values());
      default -> put(change.values());
    }
  }

  private void put(List<Object> values) {
    List<Object> replaced = keyless ? null : take(values);
    List<Object> old = moving != null ? moving : replaced;
    moving = null;
    List<Object> next = new ArrayList<>(values);
    for (int column = keyColumns; column < next.size(); column++) {
      if (next.get(column) == ABSENT || (nullKeepsValue && next.get(column) == null)) {
        next.set(column, old != null && isLive(old) ? old.get(column) : null);
      } else if (next.get(column) instanceof Change.Patched patched) {
        next.set(
            column,
            PatchModel.apply(
                old != null && isLive(old) ? old.get(column) : null, patched.patches()));
      }
    }
    if (soft) {
      next.add(false);
    }
    rows.add(next);
  }

  private List<Object> remove(List<Object> key) {
    List<Object> old = take(key);
    if (soft && old != null) {
      List<Object> marked = new ArrayList<>(old);
      marked.set(marked.size() - 1, true);
      rows.add(marked);
    }
    return old;
  }

  private List<Object> take(List<Object> key) {
    for (int i = 0; i < rows.size(); i++) {
      if (rows.get(i).subList(0, keyColumns).equals(key.subList(0, keyColumns))) {
        return rows.remove(i);
      }
    }
    return null;
  }

  private boolean isLive(List<Object> values) {
    return !soft || values.get(values.size() - 1).equals(false);
  }
}
