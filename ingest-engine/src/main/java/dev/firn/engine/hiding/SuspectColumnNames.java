package dev.firn.engine.hiding;

import dev.firn.source.config.TableRule;
import dev.firn.source.support.NameSuggestions;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;

/** The column names, from all of a pipeline's rules and tables, that suggest hidden values. */
final class SuspectColumnNames {
  private static final Pattern SEPARATORS = Pattern.compile("[_\\-\\s]");

  private final List<TableRule> unmatchedRules = new ArrayList<>();
  private final Set<String> hidden = new HashSet<>();
  private final Set<String> ruled = new HashSet<>();

  /**
   * Columns that are held only for being new. They may be as harmless as {@code updated_at}, so
   * their names count only in a similar table.
   */
  private final Map<String, List<TableDecisions>> heldAsNew = new HashMap<>();

  /**
   * Takes the decisions of every table that the pipeline has or has had.
   *
   * @param pending the tables whose columns are not known yet
   */
  SuspectColumnNames(
      List<TableRule> rules, Collection<TableDecisions> tables, List<TableName> pending) {
    for (TableRule rule : rules) {
      List<String> names = rule.hiddenNames();
      names.forEach(name -> hidden.add(normalize(name)));
      if (!names.isEmpty()
          && pending.stream().noneMatch(rule::matches)
          && tables.stream().flatMap(table -> table.names().stream()).noneMatch(rule::matches)) {
        unmatchedRules.add(rule);
      }
    }
    for (TableDecisions table : tables) {
      for (ColumnDecision column : table.columns()) {
        if (column.treatment() == ColumnTreatment.HELD_AS_NEW) {
          for (String name : List.of(column.name(), column.ruledName())) {
            heldAsNew.computeIfAbsent(normalize(name), unused -> new ArrayList<>()).add(table);
          }
        } else if (column.withholds()) {
          hidden.add(normalize(column.name()));
          hidden.add(normalize(column.ruledName()));
          ruled.add(column.ruledName());
        }
      }
    }
  }

  /** Drops letter case and word separators, so that cardNumber is named like card_number. */
  static String normalize(String name) {
    return SEPARATORS.matcher(name).replaceAll("").toLowerCase(Locale.ROOT);
  }

  static boolean hides(TableRule rule, String name) {
    return rule.hiddenNames().stream().anyMatch(each -> normalize(each).equals(normalize(name)));
  }

  boolean isLikeHidden(String name) {
    return hidden.contains(normalize(name));
  }

  /** Whether it is named like a held column, in a table that could be a copy of that one's. */
  boolean isLikeHeld(String name, List<SourceColumn> table, boolean tableWithholds) {
    return heldAsNew.getOrDefault(normalize(name), List.of()).stream()
        .anyMatch(holder -> tableWithholds || holder.resembles(table));
  }

  /** Whether the rule hides nearly that name, and no column has ever had the rule's spelling. */
  boolean isMistypedIn(TableRule rule, String name) {
    return rule.hiddenNames().stream()
        .anyMatch(spelled -> !ruled.contains(spelled) && NameSuggestions.isNear(spelled, name));
  }

  /** A rule that hides a column of that name, and has never matched a table. */
  Optional<TableRule> unmatchedRule(String name) {
    return unmatchedRules.stream().filter(rule -> hides(rule, name)).findFirst();
  }
}
