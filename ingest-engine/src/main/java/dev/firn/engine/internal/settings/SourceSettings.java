package dev.firn.engine.internal.settings;

import dev.firn.engine.internal.source.Memory;
import dev.firn.engine.internal.source.Source;
import java.util.function.Supplier;

/** The {@code source} of a pipeline file. Its {@code toString} is an address, with no secret. */
public interface SourceSettings {
  /**
   * Connects, and changes nothing.
   *
   * @param memory reads the lake afresh at each call
   */
  Source connect(PipelineSettings pipeline, Supplier<Memory> memory);
}
