package dev.firn.engine.plan;

import dev.firn.catalog.FirnException;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.source.CheckFinding;
import dev.firn.source.Source;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;

/** Reports the problems that the next sync would have with the table rules. It changes nothing. */
public final class TableRulePreview {
  private static final String SUBJECT = "tables";

  private TableRulePreview() {}

  /**
   * Checks every rule against the tables that it matches.
   *
   * @param lake empty if there is no lake yet
   */
  public static List<CheckFinding> of(
      PipelineSettings settings,
      Function<TableName, TableRule> rules,
      Source source,
      Optional<LakeTableResolver> lake,
      List<SourceTable> tables) {
    List<CheckFinding> findings = new ArrayList<>();
    for (TableRule rule : settings.tables()) {
      List<SourceTable> matched = TableRuleValidator.matchedBy(rule, settings, tables);
      boolean firstCopy = true;
      for (SourceTable table : matched) {
        if (TablePlanner.isUndescribed(table)) {
          continue;
        }
        try {
          LakeTable target = lake.flatMap(all -> all.find(table.name(), rule)).orElse(null);
          TableState state = target == null ? TableState.UNKNOWN : target.state();
          firstCopy &=
              !state.hasContent()
                  && !TableRuleValidator.hidesRenamed(rule, rules.apply(table.name()));
          TableRuleValidator.findMismatch(rules.apply(table.name()), table)
              .ifPresent(mismatch -> findings.add(CheckFinding.failure(SUBJECT, mismatch)));
          if (target != null && state.status() == TableState.Status.PARKED) {
            findings.add(
                CheckFinding.warning(SUBJECT, target.name() + " is parked. " + state.reason()));
          } else if (target != null && state.hasContent()) {
            new SchemaChangeValidator(settings, rules)
                .findRuleChange(state, table, target)
                .ifPresent(
                    change ->
                        findings.add(
                            CheckFinding.failure(SUBJECT, parkingMessage(target, change))));
            new CompatibilityChecker(state, table, rules.apply(table.name()))
                .findViolation()
                .ifPresent(
                    change ->
                        findings.add(
                            CheckFinding.warning(SUBJECT, parkingMessage(target, change))));
          }
        } catch (FirnException.BadSettings e) {
          findings.add(CheckFinding.failure(SUBJECT, String.valueOf(e.getMessage())));
        }
      }
      if (matched.isEmpty() && (tables.isEmpty() || !rule.isCatchAll())) {
        String yet = source instanceof SupportsReplay ? " yet" : "";
        String text = "%s: %s matches no table%s.".formatted(rule.origin(), rule.match(), yet);
        findings.add(CheckFinding.warning(SUBJECT, text));
      } else if (matched.stream().noneMatch(TablePlanner::isUndescribed)) {
        CheckFinding.Level level =
            firstCopy && !TableRuleValidator.unknownColumnsMayAppear(rule, matched)
                ? CheckFinding.Level.FAILURE
                : CheckFinding.Level.WARNING;
        TableRuleValidator.unknownColumns(rule, matched)
            .forEach(text -> findings.add(new CheckFinding(level, SUBJECT, text)));
      }
    }
    return findings.isEmpty()
        ? List.of(
            CheckFinding.ok(
                SUBJECT, "The rules fit all %d that they match.".formatted(tables.size())))
        : findings;
  }

  private static String parkingMessage(LakeTable target, String change) {
    return "%s would be parked. %s. To go on from the source as it is now: firn recopy %1$s"
        .formatted(target.name(), change.replaceFirst("\\.$", ""));
  }
}
