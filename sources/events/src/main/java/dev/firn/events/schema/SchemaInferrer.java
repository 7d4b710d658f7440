package dev.firn.events.schema;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.DocumentKey;
import dev.firn.events.format.FieldType;
import dev.firn.events.format.Fields;
import dev.firn.events.format.RowSchema;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.jspecify.annotations.Nullable;

/**
 * Checks a table's events against its rule and its inferred schema, and widens the schema to fit
 * them.
 */
public final class SchemaInferrer {
  private static final int MAX_NAME_LENGTH = 1000;

  private final TableName table;
  private final TableRule rule;
  private final boolean append;
  private final boolean keyedByRule;
  private final EventValidator validator;
  private final List<InferredSchema.Column> columns = new ArrayList<>();
  private final FieldIndex index = new FieldIndex();

  /** The columns whose type in the lake is the rule's, whatever their values. */
  private final BitSet typedByRule = new BitSet();

  /** By column, the last declared type that it was found to hold. */
  private final List<@Nullable FieldType> fittingTypes = new ArrayList<>();

  private final TypeWidening.Allowed allowed;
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

  /** The new key that the last identified event needs, until the schema has taken it. */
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
    this.keyedByRule = !rule.writeMode().keyRule().columns().isEmpty();
    this.validator = new EventValidator(table, rule, rescuesConflicts);
    this.allowed = replayable ? TypeWidening.Allowed.BY_REPLAY : TypeWidening.Allowed.IN_PLACE;
    this.lastKnownId = known.columns().stream().mapToInt(InferredSchema.Column::id).max().orElse(0);
    this.lastId = lastKnownId;
    this.key = keyedByRule ? rule.writeMode().keyRule().columns() : known.key();
    this.shardKeySince = keyedByRule ? 0 : known.shardKeySince();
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
    DocumentKey stated = event.context().documentKey();
    if (stated == null || append || keyedByRule) {
      return event;
    }
    ShardKeyTracker.KeyChange present = new ShardKeyTracker.KeyChange(key(event), shardKeySince);
    if (present.key().indexOf(DocumentKey.ID) != 0) {
      return event;
    }
    pendingKey = ShardKeyTracker.changeAt(event, stated, present);
    return pendingKey != null || shardKeySince == 0 || event.hasNoRow()
        ? event
        : shardKeys.keyed(event, stated, present);
  }

  /** Whether the last event that was identified has shown another shard key. */
  public boolean needsAnotherKey() {
    return pendingKey != null;
  }

  /**
   * Why no wider schema would fit an event that has just been found not to fit, or null if one
   * would.
   */
  public @Nullable String refusal(ChangeEvent event) {
    String stated = event.context().database();
    if (!isOfAnotherDatabase(event)) {
      return conflict == null
          ? null
          : "its column %s is of the type %s and has got a value of another kind, and its events cannot be read again here. Start a new table with to, under tables; or, to keep such values in _rescued, add on-type-conflict: rescue under source"
              .formatted(conflict.name(), conflict.type().type());
    }
    return "it has had events of the database %s, and now has one of %s. Name the one that it is to follow under source, as in databases: [%1$s], and give the other a pipeline of its own; or list both, if they are one database under two names"
        .formatted(database, stated);
  }

  /**
   * Whether the schema holds an event as it is.
   *
   * @throws BadEventException if no schema would
   */
  public boolean fits(ChangeEvent event) {
    conflict = null;
    if (isOfAnotherDatabase(event)) {
      return false;
    }
    if (event.hasNoRow()) {
      return pendingKey == null;
    }
    // A document may lack any field of its shard key.
    validator.check(event, shardKeySince != 0 ? DocumentKey.ID_ALONE : key(event), key);
    return !columns.isEmpty()
        && pendingKey == null
        && (!database.isEmpty() || event.context().database().isEmpty())
        && defaultsAfter(event).equals(defaults)
        && !widen(keyedRow(event), false)
        && !(keepsBefore(event) && widen(event.before(), false));
  }

  /** Widens the schema so that the event fits, unless there is a {@link #refusal}. */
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

  /** The schema, with the columns that the rule names. Empty until an event has been seen. */
  public InferredSchema schema() {
    if (columns.isEmpty()) {
      return InferredSchema.EMPTY;
    }
    boolean ofOneTable = rule.match().equals(table.toString());
    Stream.of(
            key.stream(),
            Stream.ofNullable(validator.versionColumn()),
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

  /**
   * The row with the key's columns. An event of the look-ahead has not been through {@link
   * #identify}, and lacks them.
   */
  private Fields keyedRow(ChangeEvent event) {
    DocumentKey stated = event.context().documentKey();
    return stated == null || shardKeySince == 0 || event.hasNoRow()
        ? event.row()
        : DocumentKey.keyed(event, key, stated.fields()).row();
  }

  private boolean hides(String column) {
    return rule.column(column).hides();
  }

  private boolean isOfAnotherDatabase(ChangeEvent event) {
    String stated = event.context().database();
    return !stated.isEmpty() && !database.isEmpty() && !stated.equals(database);
  }

  private List<String> key(ChangeEvent event) {
    return columns.isEmpty() && key.isEmpty() ? event.key() : key;
  }

  private boolean keepsBefore(ChangeEvent event) {
    return !event.isDelete() && (append || key.isEmpty());
  }

  /** Returns whether the row needs a wider schema, and widens it if {@code apply} is set. */
  @SuppressWarnings("ReferenceEquality") // only spares repeats
  private boolean widen(Fields row, boolean apply) {
    int added = 0;
    boolean changes = false;
    for (int field = 0; field < row.size(); field++) {
      int column = index.find(row, field);
      FieldType stated = row.type(field);
      if (column >= 0 && stated != null && stated == fittingTypes.get(column)) {
        continue;
      }
      FieldType current = column < 0 ? FieldType.UNKNOWN : columns.get(column).type();
      FieldType next =
          column >= 0 && (typedByRule.get(column) || staysLong(current, stated))
              ? current
              : TypeWidening.after(current, stated, row.value(field), freedomOf(column));
      if (column < 0) {
        checkNewColumn(row.name(field), apply ? 0 : added++);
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
      // An append-mode table cannot replace a column, so it gets none until the type is known.
      if (column < 0
          ? !(append && next.equals(FieldType.UNKNOWN) && !columns.isEmpty())
          : !next.equals(current)) {
        changes = true;
        if (apply) {
          set(column, row.name(field), next);
        }
      } else if (column >= 0 && stated != null && holdsAllOf(column, stated)) {
        fittingTypes.set(column, stated);
      }
    }
    return changes;
  }

  /** Whether a column holds every value of a declared type as well as it ever will. */
  private boolean holdsAllOf(int column, FieldType stated) {
    FieldType current = columns.get(column).type();
    return stated.basis() == FieldType.Basis.DECLARED
        && (rescuesConflicts
            || typedByRule.get(column)
            || isText(current)
            || current.type().equals(stated.type()));
  }

  private static boolean isText(FieldType type) {
    return type.type().typeId() == Type.TypeID.STRING;
  }

  /** A column that is stored as a long is made wider only by a value that needs it. */
  @SuppressWarnings("ReferenceEquality") // a decimal of those digits is another matter
  private static boolean staysLong(FieldType current, @Nullable FieldType stated) {
    return stated == FieldType.UNSIGNED_LONG && current.type().typeId() == Type.TypeID.LONG;
  }

  private TypeWidening.Allowed freedomOf(int column) {
    return column < 0 || columns.get(column).id() > lastKnownId
        ? TypeWidening.Allowed.ANY
        : allowed;
  }

  private void checkNewColumn(String name, int others) {
    if (name.length() > MAX_NAME_LENGTH || !UTF_8.newEncoder().canEncode(name)) {
      throw new BadEventException(
          table,
          "it has a field whose name is not Unicode, or longer than %d characters"
              .formatted(MAX_NAME_LENGTH));
    }
    if (columns.size() + others >= Fields.MAX_FIELDS) {
      throw new BadEventException(
          table, "it would give %s more than %d columns".formatted(table, Fields.MAX_FIELDS));
    }
  }

  private void set(int column, String name, FieldType type) {
    if (column < 0) {
      add(new InferredSchema.Column(++lastId, name, type));
      return;
    }
    // A column that has had only nulls is replaced by one with a new id, which needs no replay.
    InferredSchema.Column old = columns.get(column);
    fittingTypes.set(column, null);
    boolean replaced =
        old.type().equals(FieldType.UNKNOWN) && !old.type().type().equals(type.type());
    columns.set(column, new InferredSchema.Column(replaced ? ++lastId : old.id(), name, type));
  }

  private void add(InferredSchema.Column column) {
    typedByRule.set(
        columns.size(), !rule.column(column.name()).equals(TableRule.ColumnRule.AS_IT_IS));
    index.put(column.name(), columns.size());
    columns.add(column);
    fittingTypes.add(null);
  }
}
