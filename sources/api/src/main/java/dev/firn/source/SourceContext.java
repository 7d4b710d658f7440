package dev.firn.source;

import dev.firn.source.config.TableRule;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Supplier;

/**
 * What a source may know of its pipeline.
 *
 * @param cacheFolder for files that can be lost. It may not exist yet
 * @param lockFolder the lake's folder, or the cache's if the lake is remote, for a source that
 *     locks by a file
 * @param recopyMaxBytes the size of the largest table that Firn copies again unasked
 * @param copyWorkers how many threads read a snapshot at once to copy tables
 * @param state reads the lake afresh at each call, which is slow. Call it after {@link
 *     Source#lock}, not when connecting, as another writer may still commit until then
 * @param monitor takes the source's waits and signs of progress
 */
public record SourceContext(
    String name,
    SourceSettings source,
    List<TableRule> tables,
    Path cacheFolder,
    Path lockFolder,
    long recopyMaxBytes,
    int copyWorkers,
    Supplier<SourceState> state,
    SourceMonitor monitor)
    implements PipelineRules {}
