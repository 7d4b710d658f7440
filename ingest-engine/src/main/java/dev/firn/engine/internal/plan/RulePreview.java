package dev.firn.engine.internal.plan;

import dev.firn.catalog.FirnException;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.Finding;
import dev.firn.engine.internal.source.Replay;
import dev.firn.engine.internal.source.Source;
import dev.firn.engine.internal.source.SourceTable;
import dev.firn.engine.internal.source.TableName;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;

/** What the rules of a pipeline file would meet at the next sync. It changes nothing. */
public final class RulePreview {
  private static final String SUBJECT = "tables";

  private RulePreview() {}

  /** Takes no lake if there is none yet. */
  public static List<Finding> of(
      PipelineSettings settings,
      Function<TableName, TableRule> rules,
      Source source,
      Optional<LakeTables> lake,
      List<SourceTable> tables) {
    List<Finding> findings = new ArrayList<>();
    for (TableRule rule : settings.tables()) {
      List<SourceTable> matched =
          tables.stream()
              .filter(table -> settings.ruleFor(table.name()).equals(Optional.of(rule)))
              .toList();
      boolean firstCopy = true;
      for (SourceTable table : matched) {
        try {
          LakeTable target = lake.flatMap(all -> all.find(table.name(), rule)).orElse(null);
          TableState state =
              target == null ? TableState.UNKNOWN : TableState.of(target.table(), settings.name());
          firstCopy &=
              !state.hasContent() && !RuleCheck.hidesRenamed(rule, rules.apply(table.name()));
          RuleCheck.misfit(rules.apply(table.name()), table)
              .ifPresent(misfit -> findings.add(Finding.failure(SUBJECT, misfit)));
          if (target != null && state.status() == TableState.Status.PARKED) {
            findings.add(Finding.warning(SUBJECT, target.name() + " is parked. " + state.reason()));
          } else if (target != null && state.hasContent()) {
            new Refusals(settings, rules)
                .changedRule(state, table, target)
                .ifPresent(
                    change -> findings.add(Finding.failure(SUBJECT, parking(target, change))));
            SchemaRules.refusal(state, table, rules.apply(table.name()))
                .ifPresent(
                    change -> findings.add(Finding.warning(SUBJECT, parking(target, change))));
          }
        } catch (FirnException.BadSettings e) {
          findings.add(Finding.failure(SUBJECT, String.valueOf(e.getMessage())));
        }
      }
      if (matched.isEmpty() && (tables.isEmpty() || !rule.isCatchAll())) {
        findings.add(
            Finding.warning(
                SUBJECT,
                rule.origin()
                    + ": "
                    + rule.match()
                    + (source instanceof Replay
                        ? " matches no table yet."
                        : " matches no table.")));
      } else {
        Finding.Level level =
            firstCopy && !RuleCheck.mayYetCome(rule, matched)
                ? Finding.Level.FAILURE
                : Finding.Level.WARNING;
        RuleCheck.unknownColumns(rule, matched)
            .forEach(text -> findings.add(new Finding(level, SUBJECT, text)));
      }
    }
    return findings.isEmpty()
        ? List.of(
            Finding.ok(SUBJECT, "The rules fit all %d that they match.".formatted(tables.size())))
        : findings;
  }

  private static String parking(LakeTable target, String change) {
    return "%s would be parked. %s. To go on from the source as it is now: firn recopy %1$s"
        .formatted(target.name(), change.replaceFirst("\\.$", ""));
  }
}
