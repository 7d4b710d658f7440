package dev.firn.flink.internal.job;

import dev.firn.catalog.FirnException;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.NumberColumnRewrite;
import dev.firn.engine.plan.NumberColumnTypes;
import dev.firn.engine.plan.NumberOverflowDetector;
import dev.firn.engine.plan.RequiredDigits;
import dev.firn.engine.plan.TableState;
import dev.firn.events.format.Fields;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Keeps a job's numbers exact. Its many writers cannot rewrite a table, so a new column gets a type
 * for the numbers that are at hand, and a table is parked if a later number does not fit.
 */
public final class JobNumberColumns {
  private JobNumberColumns() {}

  /** The digits of some events' numbers, by column. */
  public static Map<String, RequiredDigits> digits(List<Fields> rows) {
    Map<String, RequiredDigits> digits = new HashMap<>();
    for (Fields row : rows) {
      for (int field = 0; field < row.size(); field++) {
        Object value = row.value(field);
        if (value != null) {
          String name = row.name(field);
          digits.put(name, digits.getOrDefault(name, RequiredDigits.NONE).with(value));
        }
      }
    }
    return digits;
  }

  /**
   * Stores the digits that the table's new columns must hold. Returns why the table is to be
   * parked, if an earlier release has rounded its numbers.
   */
  static Optional<String> prepare(
      SubtaskContext context,
      LakeTable target,
      SourceTable table,
      TableRule rule,
      Map<String, RequiredDigits> digits) {
    TableState state = target.state();
    NumberColumnTypes.storeDigits(
        target.table(), table, NumberColumnTypes.ofNewColumns(table, rule, state, digits));
    if (!context.hasOffsets()) {
      // No command can mend such a table, so stopping its job would gain nothing.
      return Optional.empty();
    }
    if (NumberColumnRewrite.needsRoundingCheck(target.table(), table, rule)) {
      NumberColumnRewrite.checkForRounding(target.table(), table, rule, state, context.allocator());
    }
    return NumberColumnRewrite.hasRoundedNumbers(target.table(), table, rule)
        ? Optional.of("it holds rounded numbers, and a job cannot rewrite a table. Stop the job")
        : Optional.empty();
  }

  /**
   * The reason for parking a table whose column cannot hold a number. If the source is the job's
   * own stream, a parked table could never catch up, so this throws instead.
   */
  public static String overflowReason(
      SubtaskContext context, TableName table, NumberOverflowDetector numbers) {
    String cause =
        "the type of %s cannot hold one of its numbers, and a job cannot rewrite a table"
            .formatted(numbers.outgrownColumnNames());
    if (!context.hasOffsets()) {
      throw new FirnException.NeedsDecision(
          "%s cannot take the job's changes, because %s. Nothing was rounded. Either round the numbers in the job, or start a new table with another name under to, and with a type for them under columns."
              .formatted(table, cause));
    }
    return cause + ". Stop the job";
  }
}
