package dev.firn.events.schema;

import dev.firn.catalog.table.FirnColumns;
import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.ChangeEvent.Kind;
import dev.firn.events.format.Fields;
import dev.firn.events.format.JsonEdits;
import dev.firn.events.format.Literals;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.TableName;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Rejects the events that lack what their table's rule needs, such as a key or a version. */
final class EventValidator {
  private final TableName table;
  private final TableRule rule;
  private final boolean rescuesConflicts;
  private final @Nullable String versionColumn;
  private final boolean versionsByLsn;

  EventValidator(TableName table, TableRule rule, boolean rescuesConflicts) {
    this.table = table;
    this.rule = rule;
    this.rescuesConflicts = rescuesConflicts;
    String version = rule.writeMode().keyRule().versionColumn().orElse(null);
    boolean ofOrigin = version != null && rule.writeMode().isOriginColumn(version);
    this.versionColumn = ofOrigin ? null : version;
    this.versionsByLsn = ofOrigin && FirnColumns.LSN.equals(version);
  }

  /** The rule's version-column if it is a field of the events, and not one of Firn's own. */
  @Nullable String versionColumn() {
    return versionColumn;
  }

  /**
   * @param required the columns of the key that every event must have
   * @param key all columns of the table's key so far
   * @throws BadEventException if no schema would fit the event
   */
  void check(ChangeEvent event, List<String> required, List<String> key) {
    boolean append = rule.writeMode().append();
    if (!append) {
      checkKey(event, required);
    }
    checkVersion(event);
    if (required.isEmpty() && !append && !hasWholeRows(event)) {
      throw bad(
          "%s has no key, and the event lacks the whole old row. Name the key's columns with key, under tables"
              .formatted(table));
    }
    if (event.row().isEmpty()) {
      throw bad("it has no row");
    }
    if (event.kind() == Kind.PATCH) {
      checkMaskedEdits(event.row(), key);
    }
  }

  private void checkKey(ChangeEvent event, List<String> names) {
    if (!event.key().isEmpty()
        && !event.key().equals(names)
        && rule.writeMode().keyRule().columns().isEmpty()
        && !Set.copyOf(event.key()).equals(Set.copyOf(names))) {
      throw bad(
          "its key is %s, and the table's has been %s. Say which it is with key, under tables"
              .formatted(event.key(), names));
    }
    for (int i = 0; i < names.size(); i++) {
      String name = names.get(i);
      Object value = event.row().get(name);
      if (value == null || value == Fields.UNCHANGED || value instanceof JsonEdits) {
        throw bad("it has no value for the key's column " + name);
      }
      if (!rescuesConflicts && TypeConflicts.isUnreadable(rule.column(name), value)) {
        throw bad("its value for the key's column " + name + " is not of the declared type");
      }
    }
    if (event.kind() == Kind.DELETE) {
      checkOldKey(event, names);
    }
  }

  private void checkVersion(ChangeEvent event) {
    Kind kind = event.kind();
    if (versionsByLsn
        && event.origin().lsn() == null
        && kind != Kind.TOMBSTONE
        && kind != Kind.READ) {
      throw bad("it has no lsn, which is its table's version-column");
    }
    if (versionColumn == null) {
      return;
    }
    if (!event.isDelete() && kind != Kind.PATCH && event.row().indexOf(versionColumn) < 0) {
      throw bad("it has no field for the version-column " + versionColumn);
    }
    if (event.row().get(versionColumn) instanceof String text
        && rule.column(versionColumn).type() == null
        && Literals.number(text) != null) {
      throw bad(
          "its version-column %s is a number in quotes, and as text 9 comes after 10. Declare the column's type under columns"
              .formatted(versionColumn));
    }
  }

  private static boolean hasWholeRows(ChangeEvent event) {
    boolean updates = event.kind() == Kind.UPDATE || event.kind() == Kind.PATCH;
    return !(updates && event.before().isEmpty())
        && !event.before().hasUnchanged()
        && !event.after().hasUnchanged();
  }

  private void checkMaskedEdits(Fields row, List<String> key) {
    for (int field = 0; field < row.size(); field++) {
      String name = row.name(field);
      if (row.value(field) instanceof JsonEdits
          && rule.column(name).mask() != null
          && !key.contains(name)) {
        throw bad(
            "it changes a part of the masked field %s, and a hash cannot be changed in part. Have the change stream send whole documents, with fullDocument"
                .formatted(name));
      }
    }
  }

  /**
   * PostgreSQL logs only its own key of a deleted row, and Debezium makes up the rest. Without a
   * Kafka key to tell which that is, a zero may well be real, and only an empty string counts as
   * made up.
   */
  private void checkOldKey(ChangeEvent delete, List<String> names) {
    Fields row = delete.before();
    for (String name : names) {
      int field = row.indexOf(name);
      if (row.mayBePlaceholder(field)
          && !delete.key().contains(name)
          && (delete.key().isEmpty()
              ? "".equals(row.value(field))
              : IntStream.range(0, row.size())
                  .allMatch(i -> row.mayBePlaceholder(i) || delete.key().contains(row.name(i))))) {
        throw bad(
            "its old row has no real value for the key's column %s. Use the table's primary key, or set its REPLICA IDENTITY to FULL"
                .formatted(name));
      }
    }
  }

  private BadEventException bad(String reason) {
    return new BadEventException(table, reason);
  }
}
