package dev.firn.engine.internal.postgres;

import static java.util.Objects.requireNonNull;

import dev.firn.engine.internal.source.Subscription;
import dev.firn.writer.internal.ChangeBatch;
import dev.firn.writer.internal.Origin;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Fills in generated columns, which the log does not carry, by having the server evaluate their
 * expressions on the logged values. Expressions are immutable, so the result is the one that the
 * row had.
 *
 * <p>An input that the log leaves out as unchanged comes from {@link UnchangedInputs}. A table of
 * events has no earlier row, so there the generated value is left out too. An input that a rule
 * hides is not in the lake, and is read from the source's table as it is now; should it have
 * changed since, that change is further on in the log and sets the value right.
 */
final class GeneratedColumns implements RowSink {
  private static final int HELD_ROWS = 2000;

  /** A look into the lake has the writer merge what it has into files, so it should be rare. */
  private static final int HELD_ROWS_FOR_LOOKUP = 50_000;

  /** A change in the log. */
  record Row(ChangeBatch.Operation operation, Tuple tuple) {}

  private final Session session;
  private final PgTable table;
  private final List<PgColumn> generated;
  private final UnchangedInputs unchanged;
  private final boolean keepsEvents;
  private final RowSink next;
  private final List<Row> held = new ArrayList<>();
  private boolean lacksValues;

  GeneratedColumns(
      Session session, Subscription subscription, List<PgColumn> generated, RowSink next) {
    this.session = session;
    this.table = (PgTable) subscription.projection().table();
    this.generated = generated;
    this.unchanged = new UnchangedInputs(subscription);
    this.keepsEvents = subscription.receiver().keepsEvents();
    this.next = next;
  }

  @Override
  public void row(ChangeBatch.Operation operation, Tuple tuple) {
    held.add(new Row(operation, tuple.copy()));
    lacksValues |= tuple.lacksValues();
    if (held.size() >= (lacksValues ? HELD_ROWS_FOR_LOOKUP : HELD_ROWS)
        && operation != ChangeBatch.Operation.BEFORE) {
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
    List<UnchangedInputs.@Nullable Version> versions =
        lacksValues && !keepsEvents ? unchanged.versions(held) : List.of();
    for (PgColumn column : generated) {
      fill(column, versions);
    }
    held.forEach(row -> next.row(row.operation, row.tuple));
    held.clear();
    lacksValues = false;
  }

  /**
   * @param versions one for each held row, or none if there is nothing to find
   */
  private void fill(PgColumn column, List<UnchangedInputs.@Nullable Version> versions) {
    GeneratedQuery query = new GeneratedQuery(session, table, column, List.of());
    // Rows that lack the same inputs are looked up together.
    Map<List<Integer>, List<UnchangedInputs.Version>> byMissing = new LinkedHashMap<>();
    for (int i = 0; i < held.size(); i++) {
      Row row = held.get(i);
      row.tuple.setUnchanged(table.indexOf(column.number()));
      if (row.operation.removes() && !table.key().isEmpty()) {
        continue;
      }
      List<Integer> missing = missingInputs(column, row.tuple);
      UnchangedInputs.Version version = versions.isEmpty() ? null : versions.get(i);
      if (missing.isEmpty()) {
        query.add(row.tuple, row.tuple);
      } else if (version != null && !keepsValue(column, i, missing)) {
        byMissing
            .computeIfAbsent(missingInputs(column, version.known()), unused -> new ArrayList<>())
            .add(version);
      }
    }
    byMissing.forEach((missing, lacking) -> complete(column, missing, lacking, query));
    query.run();
  }

  /**
   * With no input changed, the value is the earlier one. That may be provisional if it was read
   * from the source's table, where the row was not found under its old key.
   */
  private boolean keepsValue(PgColumn column, int row, List<Integer> missing) {
    boolean keyChanged = row > 0 && held.get(row - 1).operation == ChangeBatch.Operation.BEFORE;
    return missing.size() == requireNonNull(column.generated()).inputs().size() && !keyChanged;
  }

  private void complete(
      PgColumn column,
      List<Integer> missing,
      List<UnchangedInputs.Version> versions,
      GeneratedQuery query) {
    if (missing.isEmpty()) {
      versions.forEach(version -> query.add(version.known(), version.change()));
    } else if (unchanged.areStored(missing)) {
      next.flush();
      unchanged.complete(versions, missing, (version, whole) -> query.add(whole, version.change()));
    } else {
      GeneratedQuery joined = new GeneratedQuery(session, table, column, missing);
      versions.forEach(version -> joined.add(version.known(), version.change()));
      joined.run();
    }
  }

  private List<Integer> missingInputs(PgColumn column, Tuple tuple) {
    if (!lacksValues) {
      return List.of();
    }
    return requireNonNull(column.generated()).inputs().stream()
        .filter(input -> tuple.isUnchanged(table.indexOf(input)))
        .toList();
  }
}
