package dev.firn.trino.lake;

import static java.util.Objects.requireNonNull;

import io.trino.spi.connector.ConnectorTransactionHandle;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Gives each of Trino's transactions one checkpoint: the last at the time when it first asks. A
 * query outside {@code START TRANSACTION} is a transaction of its own. Only the coordinator has
 * them.
 */
public final class Transactions {
  /** Trino sends it to tasks as JSON. */
  public record Handle(UUID id) implements ConnectorTransactionHandle {}

  private final CheckpointReader reader;
  private final Map<ConnectorTransactionHandle, Pin> open = new ConcurrentHashMap<>();

  public Transactions(CheckpointReader reader) {
    this.reader = reader;
  }

  public ConnectorTransactionHandle begin() {
    Handle transaction = new Handle(UUID.randomUUID());
    open.put(transaction, new Pin());
    return transaction;
  }

  public PinnedCheckpoint checkpoint(ConnectorTransactionHandle transaction) {
    return requireNonNull(open.get(transaction), "The transaction has ended").get();
  }

  public void end(ConnectorTransactionHandle transaction) {
    open.remove(transaction);
  }

  private final class Pin {
    private @Nullable PinnedCheckpoint checkpoint;

    synchronized PinnedCheckpoint get() {
      if (checkpoint == null) {
        checkpoint = reader.latest();
      }
      return checkpoint;
    }
  }
}
