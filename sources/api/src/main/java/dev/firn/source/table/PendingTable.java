package dev.firn.source.table;

import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * Stands for a table whose columns the source is finding out in the background. The table waits,
 * without being parked, and the others go on. Only a source that has the lock may return one.
 *
 * @param doing a whole sentence for the status
 * @param done ends, in any way, when a new description would tell more
 */
public record PendingTable(TableName name, String doing, CompletableFuture<?> done)
    implements SourceTable {
  @Override
  public String identity() {
    return "pending " + name;
  }

  @Override
  public List<SourceColumn> columns() {
    return List.of();
  }

  @Override
  public List<Integer> key() {
    return List.of();
  }

  @Override
  public Optional<String> whyUnavailable() {
    return Optional.of(doing);
  }
}
