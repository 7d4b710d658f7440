package dev.firn.mysql.internal.catalog;

import dev.firn.mysql.internal.catalog.MySqlTable.LoggedColumn;
import dev.firn.mysql.internal.catalog.MySqlTable.RowLayout;
import dev.firn.mysql.internal.log.reader.StatementEffect.ColumnAction;
import dev.firn.mysql.internal.log.reader.StatementEffect.ColumnClause;
import dev.firn.mysql.internal.position.BinlogTransaction;
import dev.firn.mysql.internal.types.ColumnDefinition;
import dev.firn.mysql.internal.types.TextRow;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Replays the binlog's {@code ALTER TABLE} statements on a table's stored definition, to give each
 * current column its id.
 *
 * <p>The statements are used only to tell which column is which. A column that one statement has
 * redefined has the stored definition before it, and the catalog's after it. If several statements
 * redefined it, the definitions in between are not known, so the engine compares its values with
 * the source. If the statements do not lead to the catalog's table, the table starts a new
 * generation, and is copied again.
 */
public final class DdlReplayer {
  private static final String UNEXPLAINED =
      "another table has taken its name, or it has changed in a way that the log does not tell";

  /** An {@code ALTER TABLE} that changes columns. */
  public record AlterTable(BinlogTransaction transaction, List<ColumnClause> clauses) {}

  /**
   * A column between two statements.
   *
   * @param definitions how many statements have defined it so far
   * @param newDefault whether a statement has changed its default
   */
  private record ColumnState(int id, String name, int definitions, boolean newDefault) {}

  private final MySqlFingerprint stored;
  private final InformationSchemaTable today;
  private final List<List<ColumnState>> states = new ArrayList<>();
  private final Map<Integer, String> literals = new HashMap<>();
  private int lastId;

  private DdlReplayer(MySqlFingerprint stored, InformationSchemaTable today) {
    this.stored = stored;
    this.today = today;
    this.lastId = stored.lastColumnId();
    states.add(
        stored.columns().stream()
            .map(column -> new ColumnState(column.id(), column.name(), 0, false))
            .toList());
  }

  /** Describes a table that has no stored definition, or whose columns cannot be matched to it. */
  static MySqlTable newGeneration(InformationSchemaTable today, Optional<MySqlFingerprint> stored) {
    List<MySqlFingerprint.Column> columns = new ArrayList<>();
    for (InformationSchemaTable.Column column : today.columns()) {
      boolean added =
          stored
              .filter(
                  old ->
                      old.columns().stream()
                          .noneMatch(c -> c.name().equals(column.name()) && !c.added()))
              .isPresent();
      columns.add(
          new MySqlFingerprint.Column(
              columns.size() + 1, column.name(), column.definition(), 0, added));
    }
    MySqlFingerprint fingerprint =
        new MySqlFingerprint(
            stored.map(MySqlFingerprint::generation).orElse(0) + 1,
            0,
            stored.isPresent() ? UNEXPLAINED : "",
            0,
            columns.size(),
            columns,
            key(today, columns),
            cascades(today));
    List<LoggedColumn> loggedColumns =
        IntStream.range(0, columns.size())
            .mapToObj(index -> new LoggedColumn(index, columns.get(index).definition()))
            .toList();
    return new MySqlTable(
        today, fingerprint, List.of(new RowLayout(null, loggedColumns)), Map.of(), false);
  }

  /**
   * Empty if the statements do not lead to today's table.
   *
   * @param defaults gives what a column's default is today, if that can be known
   */
  static Optional<MySqlTable> replay(
      MySqlFingerprint stored,
      List<AlterTable> statements,
      InformationSchemaTable today,
      Function<InformationSchemaTable.Column, Optional<TextRow>> defaults) {
    DdlReplayer replayer = new DdlReplayer(stored, today);
    return statements.stream().allMatch(replayer::apply) && replayer.matchesCatalog()
        ? Optional.of(replayer.buildTable(statements, defaults))
        : Optional.empty();
  }

  /**
   * Applies one statement. As in MySQL, a dropped or changed column is named as it was before the
   * statement, and the column in an AFTER as it is afterwards.
   */
  private boolean apply(AlterTable statement) {
    List<ColumnState> before = finalState();
    List<ColumnState> next = new ArrayList<>();
    for (ColumnState column : before) {
      ColumnState changed = column;
      for (ColumnClause clause : statement.clauses) {
        if (changed != null
            && (clause.action() == ColumnAction.CONVERT_ALL
                || clause.name().equalsIgnoreCase(column.name))) {
          changed = change(changed, clause);
        }
      }
      if (changed != null) {
        next.add(changed);
      }
    }
    for (ColumnClause clause : statement.clauses) {
      int index = indexOf(next, clause.newName());
      boolean adds =
          clause.action() == ColumnAction.ADD
              || (clause.action() == ColumnAction.ADD_IF_MISSING && index < 0);
      boolean moves =
          clause.action() == ColumnAction.REDEFINE && clause.after() != null && index >= 0;
      if (adds || moves) {
        ColumnState column =
            adds ? new ColumnState(++lastId, clause.name(), 1, false) : next.remove(index);
        if (adds && clause.literal() != null) {
          literals.put(column.id, clause.literal());
        }
        String after = clause.after();
        int target = after == null ? next.size() : after.isEmpty() ? 0 : indexOf(next, after) + 1;
        if (target == 0 && after != null && !after.isEmpty()) {
          return false;
        }
        next.add(target, column);
      }
    }
    states.add(next);
    return true;
  }

  private @Nullable ColumnState change(ColumnState column, ColumnClause clause) {
    return switch (clause.action()) {
      case DROP -> null;
      case REDEFINE ->
          new ColumnState(column.id, clause.newName(), column.definitions + 1, column.newDefault);
      case RENAME ->
          new ColumnState(column.id, clause.newName(), column.definitions, column.newDefault);
      case SET_DEFAULT -> new ColumnState(column.id, column.name, column.definitions, true);
      case CONVERT_ALL -> {
        boolean holdsNoText =
            column.definitions == 0 && storedDefinition(column).charset().isEmpty();
        yield holdsNoText
            ? column
            : new ColumnState(column.id, column.name, column.definitions + 1, column.newDefault);
      }
      case ADD, ADD_IF_MISSING -> column;
    };
  }

  private boolean matchesCatalog() {
    if (finalState().size() != today.columns().size()) {
      return false;
    }
    for (int index = 0; index < today.columns().size(); index++) {
      ColumnState state = finalState().get(index);
      InformationSchemaTable.Column column = today.columns().get(index);
      if (!state.name.equalsIgnoreCase(column.name())
          || (state.definitions == 0 && !storedDefinition(state).equals(column.definition()))) {
        return false;
      }
    }
    return true;
  }

  /**
   * Whether the statements may have given a column other values than Firn would, so that the engine
   * must compare it with the source.
   */
  private boolean mayHaveOtherValues(
      ColumnState state, MySqlFingerprint.@Nullable Column old, InformationSchemaTable.Column now) {
    if (state.definitions > 1) {
      return true;
    }
    if (old == null) {
      // Any later ALTER may round a float's default to six digits.
      return state.newDefault
          || (now.defaultKind() == InformationSchemaTable.DefaultKind.CONSTANT
              && now.definition().declaredType().startsWith("float"));
    }
    // A copy that was under way may have read it by the name that another column had.
    return (state.definitions == 1 && !now.definition().keepsValuesOf(old.definition()))
        || tookNameOfOtherColumn(state);
  }

  /** Only for a column that no statement has defined, and that is therefore a stored one. */
  private ColumnDefinition storedDefinition(ColumnState state) {
    return stored.column(state.id).orElseThrow().definition();
  }

  private MySqlTable buildTable(
      List<AlterTable> statements,
      Function<InformationSchemaTable.Column, Optional<TextRow>> defaults) {
    List<MySqlFingerprint.Column> columns = new ArrayList<>();
    Map<Integer, TextRow> initial = new HashMap<>();
    for (ColumnState state : finalState()) {
      InformationSchemaTable.Column now = today.columns().get(columns.size());
      MySqlFingerprint.Column old = stored.column(state.id).orElse(null);
      boolean doubtful = mayHaveOtherValues(state, old, now);
      columns.add(
          new MySqlFingerprint.Column(
              state.id,
              now.name(),
              now.definition(),
              (old == null ? 0 : old.valueChanges()) + (doubtful ? 1 : 0),
              old == null || old.added()));
      if (old == null) {
        firstDefault(state, now)
            .or(() -> defaults.apply(now))
            .ifPresent(value -> initial.put(state.id, value));
      }
    }
    List<RowLayout> layouts =
        IntStream.range(0, states.size())
            .mapToObj(
                i ->
                    new RowLayout(
                        i == 0 ? null : statements.get(i - 1).transaction,
                        states.get(i).stream().map(this::loggedColumn).toList()))
            .toList();
    return new MySqlTable(
        today,
        new MySqlFingerprint(
            stored.generation(),
            stored.rewrites(),
            stored.cause(),
            stored.alterations() + statements.size(),
            lastId,
            columns,
            key(today, columns),
            cascades(today)),
        layouts,
        initial,
        false);
  }

  /**
   * The default with which a column was added, if a later statement has changed it, as Django does
   * for each new column. It is taken from the statement's text, which is a guess, but the engine
   * compares such a column with the source.
   */
  private Optional<TextRow> firstDefault(ColumnState state, InformationSchemaTable.Column now) {
    String literal = literals.get(state.id);
    if (literal == null || !(state.newDefault || state.definitions > 1)) {
      return Optional.empty();
    }
    return switch (now.definition().kind()) {
      case INTEGER, DECIMAL, REAL ->
          literal.matches("-?\\d+(\\.\\d+)?")
              ? Optional.of(singleValue(literal))
              : Optional.empty();
      case TEXT, ENUM -> Optional.of(singleValue(literal));
      default -> Optional.empty();
    };
  }

  static TextRow singleValue(String text) {
    TextRow row = new TextRow(1);
    row.set(0, text);
    return row;
  }

  private boolean tookNameOfOtherColumn(ColumnState state) {
    return stored.columns().stream()
        .anyMatch(
            other ->
                other.id() != state.id
                    && other.name().equalsIgnoreCase(state.name)
                    && finalState().stream().anyMatch(kept -> kept.id == other.id()));
  }

  private LoggedColumn loggedColumn(ColumnState state) {
    int index = finalState().stream().map(ColumnState::id).toList().indexOf(state.id);
    return new LoggedColumn(
        index,
        state.definitions == 0
            ? storedDefinition(state)
            : today.columns().get(Math.max(0, index)).definition());
  }

  private List<ColumnState> finalState() {
    return states.get(states.size() - 1);
  }

  private static int indexOf(List<ColumnState> columns, String name) {
    return IntStream.range(0, columns.size())
        .filter(i -> columns.get(i).name.equalsIgnoreCase(name))
        .findFirst()
        .orElse(-1);
  }

  private static List<Integer> key(
      InformationSchemaTable table, List<MySqlFingerprint.Column> columns) {
    return table.key().columns().stream().map(index -> columns.get(index).id()).toList();
  }

  private static List<String> cascades(InformationSchemaTable table) {
    return table.cascades().stream().map(ForeignKeyCascade::describe).distinct().sorted().toList();
  }
}
