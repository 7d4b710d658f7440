package dev.firn.flink.internal;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.events.format.Fields;
import dev.firn.engine.internal.plan.Digits;
import dev.firn.engine.internal.plan.LakeTable;
import dev.firn.engine.internal.plan.NumberColumns;
import dev.firn.engine.internal.plan.NumberRewrite;
import dev.firn.engine.internal.plan.NumberWatch;
import dev.firn.engine.internal.plan.TableState;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.TableName;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/**
 * Keeps a job's numbers exact. Its many writers cannot rewrite a table, so a new column gets a type
 * for the numbers that are at hand, and one that is outgrown later stops its table.
 */
final class JobNumbers {
  private JobNumbers() {}

  /** The digits of some events' numbers, by column. */
  static Map<String, Digits> digits(Collection<RoutedTable.Arrival> arrivals) {
    Map<String, Digits> digits = new HashMap<>();
    for (RoutedTable.Arrival arrival : arrivals) {
      Fields row = arrival.event().row();
      for (int field = 0; field < row.size(); field++) {
        Object value = row.value(field);
        if (value != null) {
          digits.put(
              row.name(field), digits.getOrDefault(row.name(field), Digits.NONE).with(value));
        }
      }
    }
    return digits;
  }

  /**
   * Has the table's next design give its new columns these digits. Returns why the table is to be
   * parked, if an earlier release has rounded its numbers.
   */
  static Optional<String> prepare(
      Workplace place,
      LakeTable target,
      SourceTable table,
      TableRule rule,
      Map<String, Digits> digits) {
    TableState state = TableState.of(target.table(), place.settings().name());
    NumberColumns.note(
        target.table(), table, NumberColumns.ofNewColumns(table, rule, state, digits));
    if (!place.hasOffsets()) {
      // No command can mend such a table, so stopping its job would gain nothing.
      return Optional.empty();
    }
    if (NumberRewrite.isUnchecked(target.table(), table, rule)) {
      NumberRewrite.check(target.table(), table, rule, state, place.allocator());
    }
    return NumberRewrite.hasRoundedNumbers(target.table(), table, rule)
        ? Optional.of("it holds rounded numbers, and a job cannot rewrite a table. Stop the job")
        : Optional.empty();
  }

  /** Parks a table whose numbers have outgrown it. Fails the job if nothing could revive it. */
  static Definition.Needs parking(Workplace place, TableName table, NumberWatch numbers) {
    String cause =
        "the type of %s cannot hold one of its numbers, and a job cannot rewrite a table"
            .formatted(numbers.columns());
    if (!place.hasOffsets()) {
      throw new FirnException.NeedsDecision(
          "%s cannot take the job's changes, because %s. Nothing was rounded. Either round the numbers in the job, or start a new table with another name under to, and with a type for them under columns."
              .formatted(table, cause));
    }
    return Definition.Needs.parking(cause + ". Stop the job");
  }
}
