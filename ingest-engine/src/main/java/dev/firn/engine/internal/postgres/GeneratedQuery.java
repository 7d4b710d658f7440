package dev.firn.engine.internal.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.source.OutOfStep;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Has the server evaluate a generated column's expression, for many rows at a time. */
final class GeneratedQuery {
  private static final int MAX_ROWS = 2000;
  private static final int MAX_CHARACTERS = 4 << 20;

  private final Session session;
  private final PgTable table;
  private final PgColumn column;
  private final List<Integer> fromTable;
  private final List<PgColumn> sent;
  private final int[] places;
  private final List<Tuple> targets = new ArrayList<>();
  private GivenRows given;
  private long characters;

  /**
   * @param fromTable the inputs to read from the source's table as it is now. A row that is no
   *     longer there gets no value.
   */
  GeneratedQuery(Session session, PgTable table, PgColumn column, List<Integer> fromTable) {
    this.session = session;
    this.table = table;
    this.column = column;
    this.fromTable = fromTable;
    this.sent =
        Stream.concat(
                requireNonNull(column.generated()).inputs().stream()
                    .filter(input -> !fromTable.contains(input)),
                fromTable.isEmpty() ? Stream.empty() : table.key().stream())
            .distinct()
            .map(table::column)
            .toList();
    this.places = sent.stream().mapToInt(input -> table.indexOf(input.number())).toArray();
    this.given = new GivenRows(sent);
  }

  /** Sets the column in a target to its value for some inputs, at the latest in {@link #run}. */
  void add(Tuple inputs, Tuple target) {
    List<@Nullable String> texts = new ArrayList<>(places.length);
    for (int place : places) {
      String text = inputs.text(place);
      texts.add(text);
      characters += text == null ? 0 : text.length();
    }
    given.add(texts);
    targets.add(target);
    if (targets.size() >= MAX_ROWS || characters >= MAX_CHARACTERS) {
      run();
    }
  }

  void run() {
    if (targets.isEmpty()) {
      return;
    }
    int place = table.indexOf(column.number());
    try {
      session.query(
          sql(),
          row -> {
            String text = row.getString(2);
            targets.get(row.getInt(1)).set(place, text == null ? null : text.getBytes(UTF_8));
            return true;
          });
    } catch (FirnException e) {
      if (PgErrors.isAboutData(e)) {
        throw new OutOfStep(
            table.name(),
            "its generated column %s cannot be computed for a row in the log"
                .formatted(column.column().name()));
      }
      throw e;
    }
    targets.clear();
    given = new GivenRows(sent);
    characters = 0;
  }

  private String sql() {
    String from = given.relation("given");
    if (!fromTable.isEmpty()) {
      String stored =
          fromTable.stream().map(input -> table.column(input).quoted()).collect(joining(", "));
      from +=
          " JOIN (SELECT %1$s, %2$s FROM %3$s%4$s) stored USING (%1$s)"
              .formatted(table.keyList(), stored, table.relation(), table.where(""));
    }
    String expression = requireNonNull(column.generated()).expression();
    return "SELECT %s, %s FROM %s"
        .formatted(
            GivenRows.INDEX, Sql.printed("((" + expression + ")" + column.cast() + ")"), from);
  }
}
