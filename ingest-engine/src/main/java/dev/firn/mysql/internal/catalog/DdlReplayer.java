package dev.firn.mysql.internal.catalog;

import dev.firn.mysql.internal.log.reader.StatementEffect;
import dev.firn.mysql.internal.position.BinlogTransaction;
import dev.firn.mysql.internal.types.TextRow;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Takes a table from its stored definition to today's, along the statements in the log.
 *
 * <p>The statements say only which column is which. A column that one statement has defined has the
 * catalog's definition from there on, and the stored one before. If there were several, what lay
 * between is not known: the column is then doubtful, and the engine compares its values. If the
 * statements do not lead to the catalog's table, that starts a new generation, and is copied again.
 */
public final class DdlReplayer {
  private static final String UNEXPLAINED =
      "another table has taken its name, or it has changed in a way that the log does not tell";

  /** An {@code ALTER TABLE} that bears on columns. */
  public record AlterTable(
      BinlogTransaction transaction, List<StatementEffect.ColumnClause> clauses) {}

  /**
   * A column at some point. It counts the statements that have defined it, and may have changed its
   * default.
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

  /** A table that has no past, or one that its columns cannot be traced to. */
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
    MySqlFingerprint print =
        new MySqlFingerprint(
            stored.map(MySqlFingerprint::generation).orElse(0) + 1,
            0,
            stored.isPresent() ? UNEXPLAINED : "",
            0,
            columns.size(),
            columns,
            key(today, columns),
            cascades(today));
    List<MySqlTable.LoggedColumn> slots =
        IntStream.range(0, columns.size())
            .mapToObj(place -> new MySqlTable.LoggedColumn(place, columns.get(place).definition()))
            .toList();
    return new MySqlTable(
        today, print, List.of(new MySqlTable.RowLayout(null, slots)), Map.of(), false);
  }

  /**
   * Empty if the statements do not lead to today's table.
   *
   * @param defaults gives what a column's default is today, if that can be known
   */
  static Optional<MySqlTable> replay(
      MySqlFingerprint stored,
      List<AlterTable> alterations,
      InformationSchemaTable today,
      Function<InformationSchemaTable.Column, Optional<TextRow>> defaults) {
    DdlReplayer timeline = new DdlReplayer(stored, today);
    return alterations.stream().allMatch(timeline::apply) && timeline.matchesCatalog()
        ? Optional.of(timeline.buildTable(alterations, defaults))
        : Optional.empty();
  }

  /**
   * Names that are dropped or changed are all of before the statement, and those after AFTER of
   * after it.
   */
  private boolean apply(AlterTable alteration) {
    List<ColumnState> before = finalState();
    List<ColumnState> next = new ArrayList<>();
    for (ColumnState column : before) {
      ColumnState changed = column;
      for (StatementEffect.ColumnClause clause : alteration.clauses) {
        if (changed != null
            && (clause.action() == StatementEffect.ColumnAction.CONVERT_ALL
                || clause.name().equalsIgnoreCase(column.name))) {
          changed = change(changed, clause);
        }
      }
      Stream.ofNullable(changed).forEach(next::add);
    }
    for (StatementEffect.ColumnClause clause : alteration.clauses) {
      int place = indexOf(next, clause.newName());
      boolean adds =
          clause.action() == StatementEffect.ColumnAction.ADD
              || (clause.action() == StatementEffect.ColumnAction.ADD_IF_MISSING && place < 0);
      boolean moves =
          clause.action() == StatementEffect.ColumnAction.REDEFINE
              && clause.after() != null
              && place >= 0;
      if (adds || moves) {
        ColumnState column =
            adds ? new ColumnState(++lastId, clause.name(), 1, false) : next.remove(place);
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

  private @Nullable ColumnState change(ColumnState column, StatementEffect.ColumnClause clause) {
    return switch (clause.action()) {
      case DROP -> null;
      case REDEFINE ->
          new ColumnState(column.id, clause.newName(), column.definitions + 1, column.newDefault);
      case RENAME ->
          new ColumnState(column.id, clause.newName(), column.definitions, column.newDefault);
      case SET_DEFAULT -> new ColumnState(column.id, column.name, column.definitions, true);
      case CONVERT_ALL ->
          stored
                  .column(column.id)
                  .filter(old -> old.definition().charset().isEmpty() && column.definitions == 0)
                  .isPresent()
              ? column
              : new ColumnState(column.id, column.name, column.definitions + 1, column.newDefault);
      case ADD, ADD_IF_MISSING -> column;
    };
  }

  private boolean matchesCatalog() {
    return finalState().size() == today.columns().size()
        && IntStream.range(0, finalState().size())
            .allMatch(
                place -> {
                  ColumnState trace = finalState().get(place);
                  InformationSchemaTable.Column column = today.columns().get(place);
                  return trace.name.equalsIgnoreCase(column.name())
                      && (trace.definitions > 0
                          || stored
                              .column(trace.id)
                              .orElseThrow()
                              .definition()
                              .equals(column.definition()));
                });
  }

  private MySqlTable buildTable(
      List<AlterTable> alterations,
      Function<InformationSchemaTable.Column, Optional<TextRow>> defaults) {
    List<MySqlFingerprint.Column> columns = new ArrayList<>();
    Map<Integer, TextRow> initial = new HashMap<>();
    for (ColumnState trace : finalState()) {
      InformationSchemaTable.Column now = today.columns().get(columns.size());
      MySqlFingerprint.Column old = stored.column(trace.id).orElse(null);
      boolean doubtful =
          trace.definitions > 1
              || (old == null
                  // Any later ALTER may round a float's default to six digits.
                  ? trace.newDefault
                      || (now.defaultKind() == InformationSchemaTable.DefaultKind.CONSTANT
                          && now.definition().declaredType().startsWith("float"))
                  // A copy that was under way may have read it by the name that another column had.
                  : (trace.definitions == 1 && !now.definition().keepsValuesOf(old.definition()))
                      || tookNameOfOtherColumn(trace));
      columns.add(
          new MySqlFingerprint.Column(
              trace.id,
              now.name(),
              now.definition(),
              (old == null ? 0 : old.valueChanges()) + (doubtful ? 1 : 0),
              old == null || old.added()));
      if (old == null) {
        firstDefault(trace, now)
            .or(() -> defaults.apply(now))
            .ifPresent(value -> initial.put(trace.id, value));
      }
    }
    List<MySqlTable.RowLayout> layouts =
        IntStream.range(0, states.size())
            .mapToObj(
                i ->
                    new MySqlTable.RowLayout(
                        i == 0 ? null : alterations.get(i - 1).transaction,
                        states.get(i).stream().map(this::loggedColumn).toList()))
            .toList();
    return new MySqlTable(
        today,
        new MySqlFingerprint(
            stored.generation(),
            stored.rewrites(),
            stored.cause(),
            stored.alterations() + alterations.size(),
            lastId,
            columns,
            key(today, columns),
            cascades(today)),
        layouts,
        initial,
        false);
  }

  /**
   * The catalog has lost it, as after each of Django's new columns. It is a guess, but the column
   * is doubtful.
   */
  private Optional<TextRow> firstDefault(ColumnState trace, InformationSchemaTable.Column now) {
    String pattern =
        switch (now.definition().kind()) {
          case INTEGER, DECIMAL, REAL -> "-?\\d+(\\.\\d+)?";
          case TEXT, ENUM -> "(?s).*";
          default -> "(?!)";
        };
    return Optional.ofNullable(literals.get(trace.id))
        .filter(text -> (trace.newDefault || trace.definitions > 1) && text.matches(pattern))
        .map(
            text -> {
              TextRow row = new TextRow(1);
              row.set(0, text);
              return row;
            });
  }

  private boolean tookNameOfOtherColumn(ColumnState trace) {
    return stored.columns().stream()
        .anyMatch(
            other ->
                other.id() != trace.id
                    && other.name().equalsIgnoreCase(trace.name)
                    && finalState().stream().anyMatch(kept -> kept.id == other.id()));
  }

  private MySqlTable.LoggedColumn loggedColumn(ColumnState trace) {
    int place = finalState().stream().map(ColumnState::id).toList().indexOf(trace.id);
    return new MySqlTable.LoggedColumn(
        place,
        trace.definitions == 0
            ? stored.column(trace.id).orElseThrow().definition()
            : today.columns().get(Math.max(0, place)).definition());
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
    return table.key().columns().stream().map(place -> columns.get(place).id()).toList();
  }

  private static List<String> cascades(InformationSchemaTable table) {
    return table.cascades().stream().map(ForeignKeyCascade::describe).distinct().sorted().toList();
  }
}
