package dev.firn.engine.internal.source;

import java.util.List;

/**
 * The pipeline's log as it was kept at one moment, for a reader that must not disturb the pipeline.
 */
public interface LogCopy extends AutoCloseable {
  /** The earliest position that the copy has. */
  SourcePosition start();

  /** Delivers the tables' changes up to a position. */
  void replay(List<Subscription> tables, SourcePosition until);

  @Override
  void close();
}
