package dev.firn.engine.config;

import dev.firn.source.PipelineRules;
import dev.firn.source.Source;
import dev.firn.source.SourceContext;
import dev.firn.source.SourceMonitor;
import dev.firn.source.SourceSettings;
import dev.firn.source.SourceState;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.Mask;
import dev.firn.writer.spec.WriterSettings;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * A whole pipeline file.
 *
 * @param tables the rules in the file's order; the first that matches a table wins
 * @param recopyMaxBytes the size of the largest table that Firn copies again unasked
 * @param keyedMask the mask with the file's {@code mask-key}
 */
public record PipelineSettings(
    String name,
    SourceSettings source,
    LakeSettings lake,
    CommitSettings commit,
    CopySettings copy,
    MaintenanceSettings maintenance,
    Path cacheFolder,
    long recopyMaxBytes,
    Optional<Mask> keyedMask,
    List<TableRule> tables,
    ServiceSettings service,
    Optional<PublishSettings> publish,
    Optional<NotifySettings> notifications)
    implements PipelineRules {

  /** How much of the open commits all tables together may hold in memory. Tests shrink it. */
  public static final long MAX_BUFFER_BYTES = Long.getLong("firn.buffer-bytes", 160L << 20);

  public PipelineSettings {
    tables.forEach(source::validateRule);
  }

  /** A commit follows the first transaction that ends after either limit is reached. */
  public record CommitSettings(Duration interval, long maxRows) {}

  /** Connects to the source, which gets what the lake has stored for it from the supplier. */
  public Source connect(Supplier<SourceState> state) {
    return connect(state, SourceMonitor.NONE);
  }

  /** Connects to the source, and has it report to the monitor. */
  public Source connect(Supplier<SourceState> state, SourceMonitor monitor) {
    return source.connect(
        new SourceContext(
            name,
            source,
            tables,
            cacheFolder,
            lockFolder(),
            recopyMaxBytes,
            copy.workers(),
            state,
            monitor));
  }

  /** Where locks that are files go. */
  public Path lockFolder() {
    return lake.folder().orElse(cacheFolder);
  }

  public WriterSettings writerSettings() {
    return new WriterSettings(name, cacheFolder, MAX_BUFFER_BYTES);
  }

  /** Whether the rules for tables are those of other settings, on whatever lines they stand. */
  public boolean hasSameRulesAs(PipelineSettings other) {
    return tables.stream()
        .map(TableRule::withoutOrigin)
        .toList()
        .equals(other.tables.stream().map(TableRule::withoutOrigin).toList());
  }
}
