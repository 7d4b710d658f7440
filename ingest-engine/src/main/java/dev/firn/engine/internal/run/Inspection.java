package dev.firn.engine.internal.run;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.internal.storage.LocalFileIO;
import dev.firn.engine.internal.hiding.HiddenColumns;
import dev.firn.engine.internal.plan.LakeTables;
import dev.firn.engine.internal.plan.RulePreview;
import dev.firn.engine.internal.settings.PipelineSettings;
import dev.firn.engine.internal.source.Finding;
import dev.firn.engine.internal.source.Source;
import dev.firn.engine.internal.source.SourceTable;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * What {@code firn check} tests. It changes nothing, and goes on past a failure wherever it can.
 */
final class Inspection {
  private final PipelineSettings settings;
  private final Supplier<Lake> lakes;
  private final List<Finding> findings = new ArrayList<>();

  private Inspection(PipelineSettings settings, Supplier<Lake> lakes) {
    this.settings = settings;
    this.lakes = lakes;
  }

  static List<Finding> ofEverything(
      PipelineSettings settings, Supplier<Lake> lakes, Supplier<Source> sources) {
    Inspection inspection = new Inspection(settings, lakes);
    inspection.attempt(
        "source",
        () -> {
          try (Source source = sources.get()) {
            List<SourceTable> tables = inspection.describe(source);
            inspection.findings.addAll(source.check(tables));
            inspection.attempt("tables", () -> inspection.rules(source, tables));
            if (inspection.findings.stream().noneMatch(Finding::isFailure)) {
              inspection.attempt("log", () -> inspection.log(source));
            }
          }
        });
    inspection.attempt(
        "lake",
        () -> {
          settings.lake().probe();
          inspection.findings.add(Finding.ok("lake", settings.lake() + " can be written."));
        });
    inspection.attempt("cache", inspection::cache);
    return inspection.findings;
  }

  /** What would keep new rules from working, apart from what the source lacks anyway. */
  static Optional<Finding> ofChange(
      PipelineSettings settings, Supplier<Lake> lakes, Source source) {
    Inspection inspection = new Inspection(settings, lakes);
    List<Finding> before = source.check(List.of());
    List<SourceTable> tables = inspection.describe(source);
    inspection.rules(source, tables);
    inspection.findings.addAll(source.check(tables));
    return inspection.findings.stream()
        .filter(finding -> finding.isFailure() && !before.contains(finding))
        .findFirst();
  }

  private List<SourceTable> describe(Source source) {
    return source.describe(name -> settings.ruleFor(name).isPresent());
  }

  private void rules(Source source, List<SourceTable> tables) {
    try (Lake lake = settings.lake().exists() ? lakes.get() : null) {
      Optional<LakeTables> lakeTables =
          Optional.ofNullable(lake).map(open -> new LakeTables(open, settings));
      HiddenColumns hidden =
          HiddenColumns.decide(
              settings,
              tables,
              lakeTables,
              Optional.ofNullable(lake)
                  .flatMap(open -> Checkpoints.last(open, settings.name()))
                  .map(Checkpoint::tableNames));
      findings.addAll(RulePreview.of(settings, hidden::rule, source, lakeTables, tables));
      findings.addAll(hidden.findings());
      hidden.requireSameKey(table -> false);
    }
  }

  private void log(Source source) {
    Optional<Source.LogState> log = source.log();
    try (Lake lake = settings.lake().exists() ? lakes.get() : null) {
      if (log.isPresent() && (lake == null || !Checkpoints.exist(lake, settings.name()))) {
        throw LogCheck.strangeLog(settings);
      }
      Optional<Checkpoint> last =
          lake == null ? Optional.empty() : Checkpoints.last(lake, settings.name());
      Optional<String> problem =
          last.isPresent()
              ? LogCheck.gapBesideWriter(source, log, last)
                  .map(gap -> LogCheck.explain(source, gap, last.get()))
              : Optional.empty();
      findings.add(
          problem
              .map(text -> Finding.failure("log", text))
              .orElse(
                  Finding.ok(
                      "log",
                      last.map(at -> "It goes on from the lake's position, " + at.position() + ".")
                          .orElse("The first sync starts it."))));
    }
  }

  private void cache() {
    Path existing = LocalFileIO.nearestExisting(settings.cacheFolder());
    findings.add(
        Files.isDirectory(existing) && Files.isWritable(existing)
            ? Finding.ok("cache", settings.cacheFolder() + " can be written.")
            : Finding.failure(
                "cache",
                settings.cacheFolder()
                    + " cannot be written. Set cache-dir to a folder that can."));
  }

  private void attempt(String subject, Runnable test) {
    try {
      test.run();
    } catch (FirnException e) {
      findings.add(Finding.failure(subject, String.valueOf(e.getMessage())));
    }
  }
}
