package dev.firn.source.jdbc;

import dev.firn.source.table.RowCondition;
import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import java.util.function.Function;

/** Builds the SQL conditions that split a table into ranges for a copy. */
public final class RangeConditions {
  private RangeConditions() {}

  /**
   * Returns one more range than there are bounds: the first has no lower bound, and the last no
   * upper one.
   */
  public static <T> List<RowCondition> between(
      List<T> bounds, Function<T, String> atLeast, Function<T, String> below) {
    List<RowCondition> conditions = new ArrayList<>();
    for (int i = 0; i <= bounds.size(); i++) {
      StringJoiner condition = new StringJoiner(" AND ");
      if (i > 0) {
        condition.add(atLeast.apply(bounds.get(i - 1)));
      }
      if (i < bounds.size()) {
        condition.add(below.apply(bounds.get(i)));
      }
      conditions.add(new RowCondition(condition.toString()));
    }
    return conditions;
  }
}
