package dev.firn.engine.config;

import dev.firn.source.config.ConfigNode;
import java.util.Optional;
import java.util.OptionalLong;

/**
 * How hard a pipeline may read its source's tables.
 *
 * @param workers how many ranges are copied at once. Each worker is a connection to the source, and
 *     keeps one of its cores busy
 * @param maxBytesPerSecond for all reads of the pipeline's snapshots together
 */
public record CopySettings(int workers, OptionalLong maxBytesPerSecond) {
  public static final CopySettings DEFAULT =
      new CopySettings(
          Math.max(2, Math.min(8, Runtime.getRuntime().availableProcessors())),
          OptionalLong.empty());

  /** Each worker holds a batch and a row group in memory. */
  private static final int MAX_WORKERS = 32;

  static CopySettings read(Optional<ConfigNode> copy) {
    if (copy.isEmpty()) {
      return DEFAULT;
    }
    ConfigNode node = copy.get();
    node.allowKeys("workers", "max-rate");
    return new CopySettings(
        node.find("workers")
            .map(workers -> (int) workers.number(1, MAX_WORKERS))
            .orElse(DEFAULT.workers),
        node.find("max-rate").stream().mapToLong(ConfigNode::bytesPerSecond).findAny());
  }
}
