package dev.firn.engine.admin;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.storage.LocalFileIO;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.checkpoint.LogGapDetector;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.hiding.HiddenColumns;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.engine.plan.TablePlanner;
import dev.firn.engine.plan.TableRulePreview;
import dev.firn.source.CheckFinding;
import dev.firn.source.Source;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.table.SourceTable;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * What {@code firn check} tests. It changes nothing, and goes on past a failure wherever it can.
 */
public final class PreflightCheck {
  private final PipelineSettings settings;
  private final Supplier<Lake> lakes;
  private final List<CheckFinding> findings = new ArrayList<>();

  private PreflightCheck(PipelineSettings settings, Supplier<Lake> lakes) {
    this.settings = settings;
    this.lakes = lakes;
  }

  public static List<CheckFinding> checkAll(
      PipelineSettings settings, Supplier<Lake> lakes, Supplier<Source> sources) {
    PreflightCheck check = new PreflightCheck(settings, lakes);
    check.runCheck(
        "source",
        () -> {
          try (Source source = sources.get()) {
            List<SourceTable> tables = check.describe(source);
            check.findings.addAll(source.check(tables));
            tables.stream()
                .filter(TablePlanner::isUndescribed)
                .forEach(table -> check.reportUnavailable(source, table));
            check.runCheck("tables", () -> check.checkRules(source, tables));
            if (check.findings.stream().noneMatch(CheckFinding::isFailure)) {
              check.runCheck("log", () -> check.checkLog(source));
            }
          }
        });
    check.runCheck(
        "lake",
        () -> {
          List<String> limits =
              settings.lake().probe(settings.maintenance().retention().limit().metadataBytes());
          check.findings.add(CheckFinding.ok("lake", settings.lake() + " can be written."));
          limits.forEach(limit -> check.findings.add(CheckFinding.warning("lake", limit)));
        });
    check.runCheck("cache", check::checkCache);
    return check.findings;
  }

  /** The first failure that new rules would cause, ignoring those that the source has anyway. */
  public static Optional<CheckFinding> checkNewRules(
      PipelineSettings settings, Supplier<Lake> lakes, Source source) {
    PreflightCheck check = new PreflightCheck(settings, lakes);
    List<CheckFinding> before = source.check(List.of());
    List<SourceTable> tables = check.describe(source);
    check.checkRules(source, tables);
    check.findings.addAll(source.check(tables));
    return check.findings.stream()
        .filter(finding -> finding.isFailure() && !before.contains(finding))
        .findFirst();
  }

  private List<SourceTable> describe(Source source) {
    return source.describeTables(name -> settings.ruleFor(name).isPresent());
  }

  /** For events the cause may be a stored one, which only the next sync finds to be gone. */
  private void reportUnavailable(Source source, SourceTable table) {
    findings.add(
        new CheckFinding(
            source instanceof SupportsReplay
                ? CheckFinding.Level.WARNING
                : CheckFinding.Level.FAILURE,
            table.name().toString(),
            table.whyUnavailable().orElseThrow()));
  }

  private void checkRules(Source source, List<SourceTable> tables) {
    try (Lake lake = settings.lake().exists() ? lakes.get() : null) {
      Optional<LakeTableResolver> lakeTables =
          Optional.ofNullable(lake).map(open -> new LakeTableResolver(open, settings));
      HiddenColumns hidden =
          HiddenColumns.decide(
              settings,
              tables,
              lakeTables,
              Optional.ofNullable(lake)
                  .flatMap(open -> CheckpointTable.last(open, settings.name()))
                  .map(Checkpoint::tableNames));
      findings.addAll(TableRulePreview.of(settings, hidden::rule, source, lakeTables, tables));
      findings.addAll(hidden.findings());
      hidden.requireSameMaskKey(table -> false);
    }
  }

  private void checkLog(Source source) {
    Optional<Source.LogState> log = source.logState();
    try (Lake lake = settings.lake().exists() ? lakes.get() : null) {
      if (log.isPresent() && (lake == null || !CheckpointTable.exists(lake, settings.name()))) {
        throw LogGapDetector.foreignLogError(settings);
      }
      Optional<Checkpoint> last =
          lake == null ? Optional.empty() : CheckpointTable.last(lake, settings.name());
      Optional<String> gap = LogGapDetector.findGapWhileRunning(source, log, last);
      if (last.isEmpty()) {
        findings.add(CheckFinding.ok("log", "The first sync starts it."));
      } else if (gap.isPresent()) {
        findings.add(
            CheckFinding.failure("log", LogGapDetector.describeGap(source, gap.get(), last.get())));
      } else {
        String text = "It goes on from the lake's position, " + last.get().position() + ".";
        findings.add(CheckFinding.ok("log", text));
      }
    }
  }

  private void checkCache() {
    Path existing = LocalFileIO.nearestExisting(settings.cacheFolder());
    findings.add(
        Files.isDirectory(existing) && Files.isWritable(existing)
            ? CheckFinding.ok("cache", settings.cacheFolder() + " can be written.")
            : CheckFinding.failure(
                "cache",
                settings.cacheFolder()
                    + " cannot be written. Set cache-dir to a folder that can."));
  }

  private void runCheck(String subject, Runnable test) {
    try {
      test.run();
    } catch (FirnException e) {
      findings.add(CheckFinding.failure(subject, String.valueOf(e.getMessage())));
    }
  }
}
