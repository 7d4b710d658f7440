package dev.firn.source.testing;

import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.source.Source;
import dev.firn.source.SourceNote;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceState;
import dev.firn.source.TableSubscription;
import dev.firn.source.ability.SupportsCheckpointNote;
import dev.firn.source.table.Projection;
import dev.firn.source.table.SourceTable;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;

/** Stands in for the engine and the lake of one table: it makes batches, and keeps the state. */
public abstract class SingleTableReceiver implements TableSubscription.Receiver, AutoCloseable {
  /** Only turns a hang into a failure. */
  public static final Duration TIMEOUT = Duration.ofMinutes(3);

  private final BufferAllocator allocator = new RootAllocator();
  protected Projection projection;
  protected SourceState state = SourceState.EMPTY;

  /** Stores a checkpoint. The table is absent while a source of events has not met it. */
  protected void checkpoint(Source source, Optional<SourceTable> table, SourcePosition position) {
    state =
        new SourceState(
            Optional.of(position),
            source instanceof SupportsCheckpointNote noting
                ? noting.note(position)
                : SourceNote.NONE,
            table.map(known -> Map.of(known.name(), known.fingerprint())).orElse(Map.of()),
            table.map(known -> Map.of(known.name(), List.of(position))).orElse(Map.of()),
            Map.of());
  }

  @Override
  public ChangeBatch newBatch() {
    return ChangeBatch.standalone(
        projection.outputs().stream().map(Projection.Output::type).toList(), allocator);
  }

  @Override
  public void truncate(ChangeOrigin origin) {
    throw new AssertionError("Nothing was truncated");
  }

  /** It fails if the source has left a batch open. */
  @Override
  public void close() {
    allocator.close();
  }
}
