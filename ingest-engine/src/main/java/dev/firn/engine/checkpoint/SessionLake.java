package dev.firn.engine.checkpoint;

import dev.firn.catalog.Lake;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.plan.LakeTable;
import dev.firn.source.Source;
import dev.firn.source.SourceState;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Opens a session's lake, for the source if that asks first. Most sources need every table's stored
 * state as they start, and the first plan then need not load the tables again. Thread-safe.
 */
public final class SessionLake implements AutoCloseable {
  private final PipelineSettings settings;
  private final Supplier<Lake> lakes;
  private @Nullable Lake opened;
  private SourceStateReader.@Nullable Reading reading;
  private boolean taken;

  public SessionLake(PipelineSettings settings, Supplier<Lake> lakes) {
    this.settings = settings;
    this.lakes = lakes;
  }

  /** Reads the lake afresh. Once the session has taken its own, this opens another. */
  public SourceState readState() {
    synchronized (this) {
      if (!taken && (opened != null || settings.lake().exists())) {
        reading = SourceStateReader.read(settings, open());
        return reading.state();
      }
    }
    return SourceStateReader.read(settings, lakes);
  }

  /** Hands the lake over to the session, which closes it. */
  public synchronized Lake take() {
    Lake lake = open();
    taken = true;
    return lake;
  }

  /**
   * Hands over the tables that the source's state was read from, if they are as good as loaded
   * after the session's checkpoint: that must have been read before them too. After a restart or a
   * failover of the source, the session changes tables before its first plan.
   */
  public synchronized List<LakeTable> takeTables(Optional<Checkpoint> last, Source source) {
    SourceStateReader.Reading first = reading;
    reading = null;
    return first != null
            && last.isPresent()
            && last.equals(first.checkpoint())
            && last.get().incarnation().equals(LogGapDetector.incarnation(source))
        ? first.tables()
        : List.of();
  }

  @Override
  public synchronized void close() {
    if (opened != null && !taken) {
      opened.close();
    }
  }

  private Lake open() {
    if (opened == null) {
      opened = lakes.get();
    }
    return opened;
  }
}
