package dev.firn.events.schema;

import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.DocumentKey;
import dev.firn.events.format.Fields;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Follows a collection's shard key through its events, where there is no database to ask.
 *
 * <p>The table's key changes at the first event that shows another shard key. The rows have its
 * fields already, so they can stay. A replay then meets the earlier events under the later key,
 * which they do not name. So for those, the key of each document is remembered from its insert.
 */
final class ShardKeyTracker {
  private static final int MAX_REMEMBERED = 500_000;

  /** A table's key, and the cluster time of the event that showed it. */
  record KeyChange(List<String> key, long since) {}

  /** By {@code _id}, the key's values in earlier events. None if two documents have that id. */
  private final Map<Object, Fields> earlier = new HashMap<>();

  /** The change that an event calls for, if any. */
  static @Nullable KeyChange changeAt(ChangeEvent event, DocumentKey stated, KeyChange present) {
    if (stated.time() < present.since) {
      return null;
    }
    List<String> named = stated.columns();
    List<String> next = new ArrayList<>(named);
    if (event.kind() == ChangeEvent.Kind.INSERT) {
      // A field that the document lacks is left out of its key, and so may be in the shard key.
      Fields values = DocumentKey.valuesIn(event.after(), present.key);
      present.key.stream()
          .filter(name -> !named.contains(name) && values.get(name) == null)
          .forEach(next::add);
    } else if (event.kind() != ChangeEvent.Kind.RESHARD && present.key.containsAll(named)) {
      return null;
    }
    // At one time the key only grows, or a replay could change it back and forth for ever.
    boolean stays =
        next.containsAll(present.key)
            ? next.size() == present.key.size()
            : stated.time() == present.since;
    return stays ? null : new KeyChange(List.copyOf(next), stated.time());
  }

  /** Takes the table's events in order, and returns each with the values of the present key. */
  ChangeEvent keyed(ChangeEvent event, DocumentKey stated, KeyChange present) {
    Object id = event.row().get(DocumentKey.ID);
    List<String> key = present.key;
    if (id == null
        || stated.time() > present.since
        || Set.copyOf(stated.columns()).equals(Set.copyOf(key))) {
      return DocumentKey.keyed(event, key, stated.fields());
    }
    Fields known = earlier.get(id);
    boolean inserts = event.kind() == ChangeEvent.Kind.INSERT;
    boolean unknown =
        known != null
            ? known.isEmpty()
            : stated.time() < present.since && !stated.columns().containsAll(key);
    if (unknown && !inserts && !DocumentKey.hasOldDocument(event)) {
      throw new BadEventException(
          event.table(),
          "it is from before the collection's key became %s, and does not tell which row it means. If _id alone is unique, say so with key: [_id], under tables"
              .formatted(key));
    }
    ChangeEvent keyed =
        DocumentKey.keyed(event, key, known == null || known.isEmpty() ? stated.fields() : known);
    if (event.isDelete()) {
      earlier.remove(id);
    } else if (known != null || earlier.size() < MAX_REMEMBERED) {
      Fields values = values(keyed.after(), key, stated);
      earlier.put(id, inserts && known != null && !same(known, values) ? Fields.NONE : values);
    }
    return keyed;
  }

  /** The key's values, and those of the earlier shard key, which told two documents apart then. */
  private static Fields values(Fields row, List<String> key, DocumentKey stated) {
    Fields values = new Fields();
    key.forEach(name -> values.add(name, row.get(name), row.type(row.indexOf(name))));
    for (String name : stated.columns()) {
      if (!key.contains(name)) {
        values.add(name, stated.fields().get(name));
      }
    }
    return values;
  }

  private static boolean same(Fields left, Fields right) {
    return left.size() == right.size()
        && left.names().stream().allMatch(name -> Objects.equals(left.get(name), right.get(name)));
  }
}
