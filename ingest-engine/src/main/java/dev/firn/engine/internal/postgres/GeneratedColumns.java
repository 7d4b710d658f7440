package dev.firn.engine.internal.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.source.OutOfStep;
import dev.firn.writer.internal.ChangeBatch;
import dev.firn.writer.internal.Origin;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Fills in generated columns, which the log does not carry, by having the server evaluate their
 * expressions on the logged values. Expressions are immutable, so the result is the one that the
 * row had. Only an input that the log leaves out as unchanged is read from the table as it is now;
 * should that have changed since, the change is further on in the log and sets the value right.
 */
final class GeneratedColumns implements RowSink {
  private static final int ROWS_PER_QUERY = 2000;

  private record Row(ChangeBatch.Operation operation, Tuple tuple) {}

  private final Session session;
  private final PgTable table;
  private final List<PgColumn> generated;
  private final RowSink next;
  private final List<Row> held = new ArrayList<>();

  GeneratedColumns(Session session, PgTable table, List<PgColumn> generated, RowSink next) {
    this.session = session;
    this.table = table;
    this.generated = generated;
    this.next = next;
  }

  @Override
  public void row(ChangeBatch.Operation operation, Tuple tuple) {
    held.add(new Row(operation, tuple.copy()));
    if (held.size() >= ROWS_PER_QUERY && operation != ChangeBatch.Operation.BEFORE) {
      release();
    }
  }

  @Override
  public void truncate(Origin origin) {
    release();
    next.truncate(origin);
  }

  @Override
  public void flush() {
    release();
    next.flush();
  }

  @Override
  public void close() {
    next.close();
  }

  private void release() {
    for (PgColumn column : generated) {
      PgColumn.Generated rule = requireNonNull(column.generated());
      // Rows that lack the same inputs share a query.
      Map<List<Integer>, List<Tuple>> byMissing = new LinkedHashMap<>();
      for (int i = 0; i < held.size(); i++) {
        Row row = held.get(i);
        boolean keyChanged = i > 0 && held.get(i - 1).operation == ChangeBatch.Operation.BEFORE;

        List<Integer> missing =
            rule.inputs().stream()
                .filter(input -> row.tuple.isUnchanged(table.indexOf(input)))
                .toList();
        row.tuple.setUnchanged(table.indexOf(column.number()));
        boolean keepsValue =
            !missing.isEmpty() && missing.size() == rule.inputs().size() && !keyChanged;
        if (!keepsValue && (!row.operation.removes() || table.key().isEmpty())) {
          byMissing.computeIfAbsent(missing, unused -> new ArrayList<>()).add(row.tuple);
        }
      }
      byMissing.forEach((missing, tuples) -> evaluate(column, rule, missing, tuples));
    }
    held.forEach(row -> next.row(row.operation, row.tuple));
    held.clear();
  }

  /** A row that is no longer in the table keeps its old value until the log says where it went. */
  private void evaluate(
      PgColumn column, PgColumn.Generated rule, List<Integer> missing, List<Tuple> tuples) {
    List<PgColumn> sent =
        Stream.concat(
                rule.inputs().stream().filter(input -> !missing.contains(input)),
                missing.isEmpty() ? Stream.empty() : table.key().stream())
            .distinct()
            .map(table::column)
            .toList();
    GivenRows given = new GivenRows(sent);
    int[] places = sent.stream().mapToInt(input -> table.indexOf(input.number())).toArray();
    tuples.forEach(
        tuple -> given.add(Arrays.stream(places).<@Nullable String>mapToObj(tuple::text).toList()));
    String from = given.relation("given");
    if (!missing.isEmpty()) {
      String stored =
          missing.stream().map(input -> table.column(input).quoted()).collect(joining(", "));
      from +=
          " JOIN (SELECT %1$s, %2$s FROM %3$s) stored USING (%1$s)"
              .formatted(table.keyList(), stored, table.relation() + table.where(""));
    }
    String sql =
        "SELECT %s, %s FROM %s"
            .formatted(
                GivenRows.INDEX,
                Sql.printed("((" + rule.expression() + ")" + column.cast() + ")"),
                from);
    int target = table.indexOf(column.number());
    try {
      session.query(
          sql,
          row -> {
            String text = row.getString(2);
            tuples.get(row.getInt(1)).set(target, text == null ? null : text.getBytes(UTF_8));
            return true;
          });
    } catch (FirnException e) {
      if (PgErrors.isAboutData(e)) {
        throw new OutOfStep(
            table.name(),
            "its generated column "
                + column.column().name()
                + " cannot be computed for a row in the log");
      }
      throw e;
    }
  }
}
