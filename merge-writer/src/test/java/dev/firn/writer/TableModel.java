package dev.firn.writer;

import static dev.firn.writer.Change.ABSENT;

import dev.firn.writer.TableShape.Rule;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;

/** What a table must hold: changes applied one at a time to a list of rows. */
final class TableModel {
  private final int keyColumns;
  private final boolean keyless;
  private final boolean soft;
  private final boolean nullKeepsValue;
  private final List<List<Object>> rows = new ArrayList<>();
  private List<Object> moving;

  /** The key is the leading columns, and a soft delete's mark the last. */
  TableModel(TableShape shape) {
    keyColumns = shape.key().isEmpty() ? shape.schema().columns().size() : shape.key().size();
    soft = shape.rules().contains(Rule.SOFT_DELETES);
    nullKeepsValue = shape.rules().contains(Rule.NULL_KEEPS_VALUE);
    keyless = shape.key().isEmpty();
  }

  List<List<Object>> rows() {
    return List.copyOf(rows);
  }

  List<List<Object>> liveRows() {
    return rows.stream().filter(this::isLive).toList();
  }

  void reset(List<List<Object>> content) {
    rows.clear();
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
