package dev.firn.events.schema;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.firn.catalog.table.FirnColumns;
import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.DocumentKey;
import dev.firn.events.format.FieldType;
import dev.firn.events.format.Fields;
import dev.firn.events.format.JsonEdits;
import dev.firn.events.format.Literals;
import dev.firn.events.format.RowSchema;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.jspecify.annotations.Nullable;

/** Checks a table's events against its rule and its shape, and grows the shape to fit them. */
public final class SchemaInferrer {
  private static final int MAX_NAME_LENGTH = 1000;

  private final TableName table;
  private final TableRule rule;
  private final boolean append;
  private final @Nullable String versionColumn;
  private final boolean versionsByLsn;
  private final List<InferredSchema.Column> columns = new ArrayList<>();
  private final FieldIndex index = new FieldIndex();

  /** The columns whose type in the lake is the rule's, whatever their values. */
  private final BitSet typedByRule = new BitSet();

  /** By column, the last declared type that it was found to hold. */
  private final List<@Nullable FieldType> fittingTypes = new ArrayList<>();

  private final TypeWidening.Allowed freedom;
  private final int lastKnownId;
  private int lastId;
  private List<String> key;

  private final ShardKeyTracker shardKeys = new ShardKeyTracker();
  private long shardKeySince;
  private String database;
  private ColumnDefaults defaults;
  private int columnsAtHidden;

  /** Whether a value of another kind than its column is rescued, rather than changing its type. */
  private final boolean rescuesConflicts;

  /** The column for which the last event had such a value, if its type cannot change. */
  private InferredSchema.@Nullable Column conflict;

  /** The last schema that was found to add nothing to the defaults. */
  private @Nullable RowSchema knownRowSchema;

  /** The key that the last event to be applied has called for, until that is learned. */
  private ShardKeyTracker.@Nullable KeyChange pendingKey;

  /** For documents, whose fields may each have values of any kind. */
  public SchemaInferrer(TableName table, InferredSchema known, TableRule rule, boolean replayable) {
    this(table, known, rule, replayable, true);
  }

  /**
   * Starts from what is known.
   *
   * @param replayable whether the table can be made anew, for a type that Iceberg cannot change to
   */
  public SchemaInferrer(
      TableName table,
      InferredSchema known,
      TableRule rule,
      boolean replayable,
      boolean rescuesConflicts) {
    this.rescuesConflicts = rescuesConflicts;
    this.table = table;
    this.rule = rule;
    this.append = rule.writeMode().append();
    this.versionColumn =
        rule.writeMode()
            .keyRule()
            .versionColumn()
            .filter(name -> !rule.writeMode().isOriginColumn(name))
            .orElse(null);
    this.versionsByLsn =
        rule.writeMode()
            .keyRule()
            .versionColumn()
            .filter(rule.writeMode()::isOriginColumn)
            .equals(Optional.of(FirnColumns.LSN));
    this.freedom = replayable ? TypeWidening.Allowed.BY_REPLAY : TypeWidening.Allowed.IN_PLACE;
    this.lastKnownId = known.columns().stream().mapToInt(InferredSchema.Column::id).max().orElse(0);
    this.lastId = lastKnownId;
    this.key =
        rule.writeMode().keyRule().columns().isEmpty()
            ? known.key()
            : rule.writeMode().keyRule().columns();
    this.shardKeySince = rule.writeMode().keyRule().columns().isEmpty() ? known.shardKeySince() : 0;
    this.database = known.database();
    this.defaults = known.defaults().hiding(this::hides);
    this.columnsAtHidden = known.columnsAtHidden();
    known.columns().forEach(this::add);
  }

  /**
   * Takes each event that is about to be applied, in order, and returns the one to write. That of a
   * sharded collection gets the columns of the table's key, or calls for another key.
   *
   * @throws BadEventException if it does not tell which row it means
   */
  public ChangeEvent identify(ChangeEvent event) {
    DocumentKey told = event.context().documentKey();
    if (told == null || append || !rule.writeMode().keyRule().columns().isEmpty()) {
      return event;
    }
    ShardKeyTracker.KeyChange present = new ShardKeyTracker.KeyChange(key(event), shardKeySince);
    if (present.key().indexOf(DocumentKey.ID) != 0) {
      return event;
    }
    pendingKey = ShardKeyTracker.changeAt(event, told, present);
    return pendingKey != null || shardKeySince == 0 || event.hasNoRow()
        ? event
        : shardKeys.keyed(event, told, present);
  }

  /** Whether the last event that was identified has shown another shard key. */
  public boolean needsAnotherKey() {
    return pendingKey != null;
  }

  /** Why learning cannot help an event that has just been found not to fit, if it cannot. */
  public @Nullable String refusal(ChangeEvent event) {
    String told = event.context().database();
    if (!isOfAnotherDatabase(event)) {
      return conflict == null
          ? null
          : "its column %s is of the type %s and has got a value of another kind, and its events cannot be read again here. Start a new table with to, under tables; or, to keep such values in _rescued, add on-type-conflict: rescue under source"
              .formatted(conflict.name(), conflict.type().type());
    }
    return "it has had events of the database %s, and now has one of %s. Name the one that it is to follow under source, as in databases: [%1$s], and give the other a pipeline of its own; or list both, if they are one database under two names"
        .formatted(database, told);
  }

  /**
   * Whether the shape holds an event as it is.
   *
   * @throws BadEventException if no shape would
   */
  public boolean fits(ChangeEvent event) {
    conflict = null;
    if (isOfAnotherDatabase(event)) {
      return false;
    }
    if (event.hasNoRow()) {
      return pendingKey == null;
    }
    check(event);
    return !columns.isEmpty()
        && pendingKey == null
        && (!database.isEmpty() || event.context().database().isEmpty())
        && defaultsAfter(event).equals(defaults)
        && !widen(keyedRow(event), false)
        && !(keepsBefore(event) && widen(event.before(), false));
  }

  /** Grows the shape so that the event fits, unless there is a {@link #refusal}. */
  public void learn(ChangeEvent event) {
    if (!fits(event) && refusal(event) == null) {
      if (columns.isEmpty()) {
        identify(event);
      }
      key = pendingKey != null ? pendingKey.key() : key(event);
      shardKeySince = pendingKey != null ? pendingKey.since() : shardKeySince;
      pendingKey = null;
      database = database.isEmpty() ? event.context().database() : database;
      knownRowSchema = null;
      defaults = defaultsAfter(event);
      widen(keyedRow(event), true);
      if (keepsBefore(event)) {
        widen(event.before(), true);
      }
      if (columnsAtHidden == 0 && event.row().names().stream().anyMatch(this::hides)) {
        columnsAtHidden = columns.size();
      }
    }
  }

  /** Whether a tombstone names this table's key, and so is likely this table's. */
  public boolean isKeyedBy(ChangeEvent tombstone) {
    return !columns.isEmpty() && Set.copyOf(key).equals(Set.copyOf(tombstone.key()));
  }

  /** The shape, with the columns that the rule names. Empty until an event has been learned. */
  public InferredSchema schema() {
    if (columns.isEmpty()) {
      return InferredSchema.EMPTY;
    }
    boolean ofOneTable = rule.match().equals(table.toString());
    Stream.of(
            key.stream(),
            Stream.ofNullable(versionColumn),
            rule.columns().keySet().stream()
                .filter(name -> ofOneTable && rule.column(name).type() != null))
        .flatMap(names -> names)
        .filter(name -> index.find(name) < 0)
        .forEach(name -> add(new InferredSchema.Column(++lastId, name, FieldType.UNKNOWN)));
    return new InferredSchema(
        List.copyOf(columns), key, shardKeySince, database, defaults, columnsAtHidden);
  }

  @SuppressWarnings("ReferenceEquality") // only spares repeats
  private ColumnDefaults defaultsAfter(ChangeEvent event) {
    RowSchema schema = event.row().schema();
    if (schema == null
        || schema == knownRowSchema
        || append
        || event.kind() == ChangeEvent.Kind.TOMBSTONE) {
      return defaults;
    }
    ColumnDefaults next =
        defaults
            .after(event.row(), schema, event.context().time().millis(), columns)
            .hiding(this::hides);
    knownRowSchema = next.equals(defaults) ? schema : null;
    return next;
  }

  /** An event that is only learned from has not been identified. */
  private Fields keyedRow(ChangeEvent event) {
    DocumentKey told = event.context().documentKey();
    return told == null || shardKeySince == 0 || event.hasNoRow()
        ? event.row()
        : DocumentKey.keyed(event, key, told.fields()).row();
  }

  private boolean hides(String column) {
    return rule.column(column).hides();
  }

  private boolean isOfAnotherDatabase(ChangeEvent event) {
    String told = event.context().database();
    return !told.isEmpty() && !database.isEmpty() && !told.equals(database);
  }

  private List<String> key(ChangeEvent event) {
    return columns.isEmpty() && key.isEmpty() ? event.key() : key;
  }

  private boolean keepsBefore(ChangeEvent event) {
    return !event.isDelete() && (append || key.isEmpty());
  }

  private void check(ChangeEvent event) {
    // A document may lack any field of its shard key.
    List<String> names = shardKeySince != 0 ? DocumentKey.ID_ALONE : key(event);
    if (!append
        && !event.key().isEmpty()
        && !event.key().equals(names)
        && rule.writeMode().keyRule().columns().isEmpty()
        && !Set.copyOf(event.key()).equals(Set.copyOf(names))) {
      throw bad(
          "its key is %s, and the table's has been %s. Say which it is with key, under tables"
              .formatted(event.key(), names));
    }
    Fields row = event.row();
    for (int i = 0; i < names.size() && !append; i++) {
      Object value = row.get(names.get(i));
      if (!isGiven(value)) {
        throw bad("it has no value for the key's column " + names.get(i));
      }
      if (!rescuesConflicts
          && TypeConflicts.isUnreadable(rule.column(names.get(i)), requireNonNull(value))) {
        throw bad(
            "its value for the key's column " + names.get(i) + " is not of the declared type");
      }
    }
    if (event.kind() == ChangeEvent.Kind.DELETE && !append) {
      checkOldKey(event, names);
    }
    if (versionColumn != null
        && !event.isDelete()
        && event.kind() != ChangeEvent.Kind.PATCH
        && row.indexOf(versionColumn) < 0) {
      throw bad("it has no field for the version-column " + versionColumn);
    }
    if (versionColumn != null
        && row.get(versionColumn) instanceof String text
        && rule.column(versionColumn).type() == null
        && Literals.number(text) != null) {
      throw bad(
          "its version-column %s is a number in quotes, and as text 9 comes after 10. Declare the column's type under columns"
              .formatted(versionColumn));
    }
    if (versionsByLsn
        && event.origin().lsn() == null
        && event.kind() != ChangeEvent.Kind.TOMBSTONE
        && event.kind() != ChangeEvent.Kind.READ) {
      throw bad("it has no lsn, which is its table's version-column");
    }
    boolean changes =
        event.kind() == ChangeEvent.Kind.UPDATE || event.kind() == ChangeEvent.Kind.PATCH;
    if (names.isEmpty()
        && !append
        && ((changes && event.before().isEmpty())
            || event.before().hasUnchanged()
            || event.after().hasUnchanged())) {
      throw bad(
          "%s has no key, and the event lacks the whole old row. Name the key's columns with key, under tables"
              .formatted(table));
    }
    if (row.isEmpty()) {
      throw bad("it has no row");
    }
    if (event.kind() == ChangeEvent.Kind.PATCH) {
      checkMaskedEdits(row);
    }
  }

  private void checkMaskedEdits(Fields row) {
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
   * Kafka key to tell which that is, a zero may well be real, and only an empty string is doubted.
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

  private static boolean isGiven(@Nullable Object value) {
    return value != null && value != Fields.UNCHANGED && !(value instanceof JsonEdits);
  }

  /** Returns whether the row calls for a change, and makes that if it may. */
  @SuppressWarnings("ReferenceEquality") // only spares repeats
  private boolean widen(Fields row, boolean may) {
    int fresh = 0;
    boolean changes = false;
    for (int field = 0; field < row.size(); field++) {
      int column = index.find(row, field);
      FieldType told = row.type(field);
      if (column >= 0 && told != null && told == fittingTypes.get(column)) {
        continue;
      }
      FieldType have = column < 0 ? FieldType.UNKNOWN : columns.get(column).type();
      FieldType next =
          column >= 0 && (typedByRule.get(column) || staysLong(have, told))
              ? have
              : TypeWidening.after(have, told, row.value(field), freedomOf(column));
      if (column < 0) {
        checkNewColumn(row.name(field), may ? 0 : fresh++);
      } else if (!rescuesConflicts
          && !typedByRule.get(column)
          && TypeConflicts.isConflict(next, row.value(field))) {
        changes = true;
        if (freedomOf(column) != TypeWidening.Allowed.IN_PLACE || isText(next)) {
          next = FieldType.declared(Types.StringType.get());
        } else {
          conflict = columns.get(column);
        }
      }
      // A table of events never drops a column, so there one waits for its type.
      if (column < 0
          ? !(append && next.equals(FieldType.UNKNOWN) && !columns.isEmpty())
          : !next.equals(have)) {
        changes = true;
        if (may) {
          set(column, row.name(field), next);
        }
      } else if (column >= 0 && told != null && holdsAllOf(column, told)) {
        fittingTypes.set(column, told);
      }
    }
    return changes;
  }

  /** Whether a column holds every value of a declared type as well as it ever will. */
  private boolean holdsAllOf(int column, FieldType told) {
    FieldType have = columns.get(column).type();
    return told.basis() == FieldType.Basis.DECLARED
        && (rescuesConflicts
            || typedByRule.get(column)
            || isText(have)
            || have.type().equals(told.type()));
  }

  private static boolean isText(FieldType type) {
    return type.type().typeId() == Type.TypeID.STRING;
  }

  /** A column that is stored as a long is made wider only by a value that needs it. */
  @SuppressWarnings("ReferenceEquality") // a decimal of those digits is another matter
  private static boolean staysLong(FieldType have, @Nullable FieldType told) {
    return told == FieldType.UNSIGNED_LONG && have.type().typeId() == Type.TypeID.LONG;
  }

  private TypeWidening.Allowed freedomOf(int column) {
    return column < 0 || columns.get(column).id() > lastKnownId
        ? TypeWidening.Allowed.ANY
        : freedom;
  }

  private void checkNewColumn(String name, int others) {
    if (name.isBlank() || name.length() > MAX_NAME_LENGTH || !UTF_8.newEncoder().canEncode(name)) {
      throw bad(
          "it has a field whose name is blank, not Unicode, or longer than "
              + MAX_NAME_LENGTH
              + " characters");
    }
    if (columns.size() + others >= Fields.MAX_FIELDS) {
      throw bad("it would give %s more than %d columns".formatted(table, Fields.MAX_FIELDS));
    }
  }

  private void set(int column, String name, FieldType type) {
    if (column < 0) {
      add(new InferredSchema.Column(++lastId, name, type));
      return;
    }
    // A column that has had only nulls gives way to a new one, which takes no replay.
    InferredSchema.Column old = columns.get(column);
    fittingTypes.set(column, null);
    boolean givesWay =
        old.type().equals(FieldType.UNKNOWN) && !old.type().type().equals(type.type());
    columns.set(column, new InferredSchema.Column(givesWay ? ++lastId : old.id(), name, type));
  }

  private void add(InferredSchema.Column column) {
    typedByRule.set(
        columns.size(), !rule.column(column.name()).equals(TableRule.ColumnRule.AS_IT_IS));
    index.put(column.name(), columns.size());
    columns.add(column);
    fittingTypes.add(null);
  }

  private BadEventException bad(String reason) {
    return new BadEventException(table, reason);
  }
}
