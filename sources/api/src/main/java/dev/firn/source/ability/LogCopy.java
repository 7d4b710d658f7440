package dev.firn.source.ability;

import dev.firn.source.SourcePosition;
import dev.firn.source.TableSubscription;
import java.util.List;

/**
 * The pipeline's log as it was kept at one moment, for a reader that must not disturb the pipeline.
 */
public interface LogCopy extends AutoCloseable {
  /** The earliest position that the copy has. */
  SourcePosition start();

  /** Delivers the tables' changes up to a position. */
  void replay(List<TableSubscription> tables, SourcePosition until);

  @Override
  void close();
}
