package dev.firn.engine.simulation;

import static java.util.stream.Collectors.joining;

import dev.firn.catalog.transaction.CatalogTransactions;
import dev.firn.catalog.transaction.StagedChange;
import dev.firn.catalog.transaction.TransactionResult;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.apache.iceberg.exceptions.CommitStateUnknownException;
import org.apache.iceberg.exceptions.ServiceFailureException;

/** One instance's transactions in a {@link MemoryLake}. */
record FaultyTransactions(
    Kind kind, MemoryLake lake, SimulatedProcess instance, TableTrouble trouble)
    implements CatalogTransactions {
  /** The kinds of catalog. */
  enum Kind {
    NONE,
    DATABASE,
    REST,
    /** Skips the tables that have changed and says yes, and fails with server errors. */
    CARELESS_REST;

    /** Five, so that the kind does not go with the other settings that a seed chooses. */
    static Kind of(long seed) {
      return List.of(DATABASE, NONE, REST, DATABASE, CARELESS_REST).get((int) (seed % 5));
    }

    boolean isAtomic() {
      return this == DATABASE || this == REST;
    }
  }

  @Override
  public TransactionResult commit(List<StagedChange> changes, Duration timeout) {
    try {
      send(changes, kind == Kind.CARELESS_REST);
      return confirmsEveryChange() ? TransactionResult.COMMITTED : TransactionResult.ACCEPTED;
    } catch (CommitFailedException e) {
      return TransactionResult.refused(e);
    } catch (RuntimeException e) {
      return TransactionResult.unknown(e);
    }
  }

  @Override
  public void commitAlone(StagedChange change) {
    send(List.of(change), false);
    change.operations().refresh();
  }

  @Override
  public boolean confirmsEveryChange() {
    return kind == Kind.DATABASE;
  }

  private void send(List<StagedChange> changes, boolean careless) {
    List<MemoryLake.Swap> swaps = changes.stream().map(FaultyTransactions::toSwap).toList();
    swaps.forEach(swap -> trouble.requireServed(swap.table().toString(), FaultPoint.COMMIT));
    List<List<MemoryLake.Swap>> steps =
        careless ? swaps.stream().map(List::of).toList() : List.of(swaps);
    boolean landed =
        instance.call(
            FaultPoint.COMMIT,
            swaps.stream().map(swap -> swap.table().toString()).collect(joining(" ")),
            () -> {
              boolean all = true;
              for (List<MemoryLake.Swap> step : steps) {
                all &= lake.swap(step);
              }
              return all;
            },
            fault -> {
              if (fault == Fault.LANDS_LATE) {
                steps.forEach(lake::delay);
              }
              return failure(fault, careless);
            });
    if (!landed && !careless) {
      throw new CommitFailedException("A table has changed");
    }
  }

  private static RuntimeException failure(Fault fault, boolean serverError) {
    if (fault == Fault.REFUSED_AFTER) {
      return new CommitFailedException("Injected %s", fault);
    }
    return new CommitStateUnknownException(
        serverError
            ? new ServiceFailureException("Injected %s", fault)
            : new IOException("Injected " + fault));
  }

  private static MemoryLake.Swap toSwap(StagedChange change) {
    return new MemoryLake.Swap(
        change.table(),
        change.base().metadataFileLocation(),
        change.metadataLocation(),
        change.next());
  }
}
