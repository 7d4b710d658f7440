package dev.firn.flink.internal.job;

import dev.firn.catalog.FirnException;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.NumberColumnRewrite;
import dev.firn.engine.plan.NumberColumnTypes;
import dev.firn.engine.plan.NumberOverflowDetector;
import dev.firn.engine.plan.RequiredDigits;
import dev.firn.engine.plan.TableState;
import dev.firn.events.format.Fields;
import dev.firn.flink.internal.route.TableRouter;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/**
 * Keeps a job's numbers exact. Its many writers cannot rewrite a table, so a new column gets a type
 * for the numbers that are at hand, and one that is outgrown later stops its table.
 */
public final class JobNumberColumns {
  private JobNumberColumns() {}

  /** The digits of some events' numbers, by column. */
  public static Map<String, RequiredDigits> digits(Collection<TableRouter.ReceivedEvent> arrivals) {
    Map<String, RequiredDigits> digits = new HashMap<>();
    for (TableRouter.ReceivedEvent arrival : arrivals) {
      Fields row = arrival.event().row();
      for (int field = 0; field < row.size(); field++) {
        Object value = row.value(field);
        if (value != null) {
          digits.put(
              row.name(field),
              digits.getOrDefault(row.name(field), RequiredDigits.NONE).with(value));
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
      SubtaskContext place,
      LakeTable target,
      SourceTable table,
      TableRule rule,
      Map<String, RequiredDigits> digits) {
    TableState state = TableState.of(target.table(), place.settings().name());
    NumberColumnTypes.storeDigits(
        target.table(), table, NumberColumnTypes.ofNewColumns(table, rule, state, digits));
    if (!place.hasOffsets()) {
      // No command can mend such a table, so stopping its job would gain nothing.
      return Optional.empty();
    }
    if (NumberColumnRewrite.needsRoundingCheck(target.table(), table, rule)) {
      NumberColumnRewrite.checkForRounding(target.table(), table, rule, state, place.allocator());
    }
    return NumberColumnRewrite.hasRoundedNumbers(target.table(), table, rule)
        ? Optional.of("it holds rounded numbers, and a job cannot rewrite a table. Stop the job")
        : Optional.empty();
  }

  /** Parks a table whose numbers have outgrown it. Fails the job if nothing could revive it. */
  public static TableDefinition.Requirements parking(
      SubtaskContext place, TableName table, NumberOverflowDetector numbers) {
    String cause =
        "the type of %s cannot hold one of its numbers, and a job cannot rewrite a table"
            .formatted(numbers.outgrownColumnNames());
    if (!place.hasOffsets()) {
      throw new FirnException.NeedsDecision(
          "%s cannot take the job's changes, because %s. Nothing was rounded. Either round the numbers in the job, or start a new table with another name under to, and with a type for them under columns."
              .formatted(table, cause));
    }
    return TableDefinition.Requirements.parking(cause + ". Stop the job");
  }
}
