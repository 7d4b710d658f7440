package dev.firn.engine.config;

import dev.firn.catalog.FirnException;
import dev.firn.source.config.TableRule;
import java.util.List;

/** Refuses a hiding rule that would not apply, because the first rule that matches a table wins. */
public final class ShadowedRuleCheck {
  private ShadowedRuleCheck() {}

  /** Refuses a hiding rule if an earlier rule matches every table that it could match. */
  static void check(List<TableRule> rules) {
    for (int i = 0; i < rules.size(); i++) {
      TableRule later = rules.get(i);
      for (TableRule earlier : rules.subList(0, i)) {
        for (String column : later.hiddenNames()) {
          if (earlier.matchesAllOf(later) && !earlier.column(column).equals(later.column(column))) {
            throw error(earlier, later, later.match(), column);
          }
        }
      }
    }
  }

  public static FirnException error(
      TableRule earlier, TableRule later, String table, String column) {
    return new FirnException.BadSettings(
        ("%s: this rule would not hide %s of %s, because the first rule that matches wins, and that"
                + " is %s (%s). Nothing was written. Move this rule above that one, or name %2$s"
                + " under the columns of that one.")
            .formatted(later.origin(), column, table, earlier.match(), earlier.origin()));
  }
}
