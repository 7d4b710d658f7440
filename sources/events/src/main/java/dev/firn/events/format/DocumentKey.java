package dev.firn.events.format;

import dev.firn.columnar.batch.JsonPatch;
import dev.firn.columnar.batch.JsonPatcher;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What identifies a document of MongoDB: {@code _id}, which is unique only within a shard, and the
 * fields of the shard key. Each field is a column of the table's key. A nested one is a column of
 * its own under its dotted name, and one that a document lacks is null.
 *
 * @param fields with the values from before the change. Those that the document lacks are left out
 * @param time the change's cluster time, or 1 if the event has none
 */
public record DocumentKey(Fields fields, long time) {
  public static final String ID = "_id";
  public static final List<String> ID_ALONE = List.of(ID);

  /** Stands for a value that is not JSON, while patches are applied around it. */
  private static final Fields.JsonText KEPT_VALUE = new Fields.JsonText("{\"$kept\":true}");

  /** A table's key for the fields of a shard key. A part of {@code _id} adds nothing to it. */
  public static List<String> columns(Iterable<String> shardKey) {
    List<String> names = new ArrayList<>(ID_ALONE);
    for (String name : shardKey) {
      if (!names.contains(name) && !name.startsWith(ID + ".")) {
        names.add(name);
      }
    }
    return List.copyOf(names);
  }

  public static boolean isNested(String column) {
    return column.contains(".");
  }

  /** The values that a whole document has for the columns of a key. */
  public static Fields valuesIn(Fields document, List<String> key) {
    Fields values = new Fields();
    for (String name : key) {
      List<String> steps = steps(name);
      if (steps.size() == 1) {
        copy(document, name, values);
      } else {
        addNested(document.get(steps.get(0)), steps, values);
      }
    }
    return values;
  }

  /**
   * An event with a value, or null, for each column of a key. If it changes one of them, its old
   * row has the old key.
   *
   * @param old the key's values before the event, for one that lacks the whole old document
   */
  public static ChangeEvent keyed(ChangeEvent event, List<String> key, Fields old) {
    Fields oldKey = new Fields();
    key.forEach(name -> copy(old, name, oldKey));
    Fields before = hasOldDocument(event) ? valuesIn(event.before(), key) : oldKey;
    Fields after =
        switch (event.kind()) {
          case DELETE -> Fields.NONE;
          case PATCH -> patched(before, event.after());
          default -> valuesIn(event.after(), key);
        };
    boolean moves = false;
    for (String name : key) {
      if (isNested(name) && !event.isDelete() && event.after().indexOf(name) >= 0) {
        throw new BadEventException(
            event.table(), "it has a field named like the shard key's path " + name);
      }
      moves |= !Objects.equals(before.get(name), after.get(name));
    }
    boolean inserts =
        event.kind() == ChangeEvent.Kind.INSERT || event.kind() == ChangeEvent.Kind.READ;
    return new ChangeEvent(
        event.table(),
        event.kind(),
        moves && !inserts ? before.fillFrom(event.before()) : Fields.NONE,
        event.isDelete() ? Fields.NONE : withValues(event.after(), after),
        event.key(),
        event.origin(),
        event.context().with(null));
  }

  /** Whether an event has the document as it was. A delete has at least its key there. */
  public static boolean hasOldDocument(ChangeEvent event) {
    DocumentKey key = event.context().documentKey();
    return key != null && event.before().names().stream().anyMatch(n -> key.fields.indexOf(n) < 0);
  }

  /** The columns that it names. */
  public List<String> columns() {
    return columns(fields.names());
  }

  /** Keeps the order of the row's fields, which is that of a new table's columns. */
  private static Fields withValues(Fields row, Fields values) {
    Fields both = new Fields();
    for (String name : row.names()) {
      copy(values.indexOf(name) < 0 ? row : values, name, both);
    }
    return both.fillFrom(values);
  }

  private static Fields patched(Fields oldKey, Fields changes) {
    Fields values = new Fields();
    for (String name : oldKey.names()) {
      List<String> steps = steps(name);
      Object change = changes.get(steps.get(0));
      if (changes.indexOf(steps.get(0)) < 0) {
        copy(oldKey, name, values);
      } else if (change instanceof JsonEdits edits) {
        addNested(edited(oldKey.get(name), steps, edits), steps, values);
        if (KEPT_VALUE.equals(values.get(name))) {
          int field = oldKey.indexOf(name);
          values.set(values.size() - 1, oldKey.value(field), oldKey.type(field));
        }
      } else if (steps.size() == 1) {
        copy(changes, name, values);
      } else {
        addNested(change, steps, values);
      }
    }
    return values;
  }

  /** A top-level field after some edits, if it held nothing but the value at a path before. */
  private static @Nullable Object edited(
      @Nullable Object old, List<String> steps, JsonEdits edits) {
    String json =
        old == null
            ? "null"
            : old instanceof Fields.JsonText text ? text.json() : KEPT_VALUE.json();
    List<JsonPatch> patches = new ArrayList<>(edits.patches());
    if (steps.size() > 1) {
      patches.add(0, JsonPatch.set(steps.subList(1, steps.size()), json));
    }
    return JsonTokens.value(
        JsonPatcher.patched(steps.size() > 1 ? null : json, patches).orElse(json));
  }

  private static void addNested(@Nullable Object topLevel, List<String> steps, Fields to) {
    Object value = topLevel;
    for (String step : steps.subList(1, steps.size())) {
      value = JsonTokens.fields(value).get(step);
    }
    to.add(String.join(".", steps), value);
    ExtendedJson.decode(to, to.size() - 1);
  }

  private static void copy(Fields from, String name, Fields to) {
    int field = from.indexOf(name);
    to.add(name, field < 0 ? null : from.value(field), field < 0 ? null : from.type(field));
  }

  private static List<String> steps(String name) {
    return List.of(name.split("\\.", -1));
  }
}
