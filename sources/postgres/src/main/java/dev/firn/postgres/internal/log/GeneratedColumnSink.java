package dev.firn.postgres.internal.log;

import static java.util.Objects.requireNonNull;

import dev.firn.columnar.batch.ChangeBatch.Operation;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.postgres.internal.catalog.PostgresColumn;
import dev.firn.postgres.internal.catalog.PostgresTable;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.postgres.internal.log.UnchangedToastResolver.RowVersion;
import dev.firn.source.TableSubscription;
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
 * <p>An input that the log leaves out, as an unchanged TOAST value, comes from {@link
 * UnchangedToastResolver}. A table in append mode has no earlier row, so there the generated value
 * is left out too. An input that a rule hides is not in the lake, and is read from the source's
 * table as it is now; should it have changed since, that change is further on in the log and sets
 * the value right.
 */
final class GeneratedColumnSink implements TupleSink {
  private static final int MAX_BUFFERED_ROWS = 2000;

  /**
   * A lookup in the lake makes the writer merge its buffered changes into files, so it should be
   * rare.
   */
  private static final int MAX_BUFFERED_ROWS_FOR_LOOKUP = 50_000;

  /** A change in the log. */
  record BufferedChange(Operation operation, LogTuple tuple) {}

  private final PostgresSession session;
  private final PostgresTable table;
  private final List<PostgresColumn> generated;
  private final UnchangedToastResolver toastResolver;
  private final boolean keepsEvents;
  private final TupleSink next;
  private final List<BufferedChange> buffered = new ArrayList<>();
  private boolean lacksValues;

  GeneratedColumnSink(
      PostgresSession session,
      TableSubscription subscription,
      List<PostgresColumn> generated,
      TupleSink next) {
    this.session = session;
    this.table = (PostgresTable) subscription.projection().table();
    this.generated = generated;
    this.toastResolver = new UnchangedToastResolver(subscription);
    this.keepsEvents = subscription.receiver().keepsEvents();
    this.next = next;
  }

  @Override
  public void row(Operation operation, LogTuple tuple) {
    buffered.add(new BufferedChange(operation, tuple.copy()));
    lacksValues |= tuple.hasUnchangedValues();
    if (buffered.size() >= (lacksValues ? MAX_BUFFERED_ROWS_FOR_LOOKUP : MAX_BUFFERED_ROWS)
        && operation != Operation.BEFORE) {
      drain();
    }
  }

  @Override
  public void truncate(ChangeOrigin origin) {
    drain();
    next.truncate(origin);
  }

  @Override
  public void flush() {
    drain();
    next.flush();
  }

  @Override
  public void close() {
    next.close();
  }

  private void drain() {
    List<@Nullable RowVersion> versions =
        lacksValues && !keepsEvents ? toastResolver.versions(buffered) : List.of();
    for (PostgresColumn column : generated) {
      fill(column, versions);
    }
    buffered.forEach(row -> next.row(row.operation, row.tuple));
    buffered.clear();
    lacksValues = false;
  }

  /**
   * @param versions one for each buffered change, or none if no change lacks a value
   */
  private void fill(PostgresColumn column, List<@Nullable RowVersion> versions) {
    GeneratedColumnEvaluator query =
        new GeneratedColumnEvaluator(session, table, column, List.of());
    // Rows that lack the same inputs are looked up together.
    Map<List<Integer>, List<RowVersion>> byMissing = new LinkedHashMap<>();
    for (int i = 0; i < buffered.size(); i++) {
      BufferedChange row = buffered.get(i);
      row.tuple.setUnchanged(table.indexOf(column.number()));
      if (row.operation.removes() && !table.key().isEmpty()) {
        continue;
      }
      List<Integer> missing = missingInputs(column, row.tuple);
      RowVersion version = versions.isEmpty() ? null : versions.get(i);
      if (missing.isEmpty()) {
        query.add(row.tuple, row.tuple);
      } else if (version != null && !keepsValue(column, i, missing)) {
        byMissing
            .computeIfAbsent(missingInputs(column, version.known()), unused -> new ArrayList<>())
            .add(version);
      }
    }
    byMissing.forEach(
        (missing, lacking) -> evaluateWithMissingInputs(column, missing, lacking, query));
    query.flush();
  }

  /**
   * Whether the column keeps its earlier value, because none of its inputs changed. After a change
   * of key it is computed again: the earlier value may be missing, if it came from the source's
   * table and the row was no longer there under its old key.
   */
  private boolean keepsValue(PostgresColumn column, int row, List<Integer> missing) {
    boolean keyChanged = row > 0 && buffered.get(row - 1).operation == Operation.BEFORE;
    return missing.size() == requireNonNull(column.generated()).inputs().size() && !keyChanged;
  }

  private void evaluateWithMissingInputs(
      PostgresColumn column,
      List<Integer> missing,
      List<RowVersion> versions,
      GeneratedColumnEvaluator query) {
    if (missing.isEmpty()) {
      versions.forEach(version -> query.add(version.known(), version.change()));
    } else if (toastResolver.areStored(missing)) {
      next.flush();
      toastResolver.readFromLake(
          versions, missing, (version, whole) -> query.add(whole, version.change()));
    } else {
      GeneratedColumnEvaluator joined =
          new GeneratedColumnEvaluator(session, table, column, missing);
      versions.forEach(version -> joined.add(version.known(), version.change()));
      joined.flush();
    }
  }

  private List<Integer> missingInputs(PostgresColumn column, LogTuple tuple) {
    if (!lacksValues) {
      return List.of();
    }
    return requireNonNull(column.generated()).inputs().stream()
        .filter(input -> tuple.isUnchanged(table.indexOf(input)))
        .toList();
  }
}
