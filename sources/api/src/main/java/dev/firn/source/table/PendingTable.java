package dev.firn.source.table;

import java.util.concurrent.CompletableFuture;

/**
 * Stands for a table whose columns the source is finding out in the background. The table waits,
 * without being parked, and the others go on. Only a source that has the lock may return one.
 *
 * @param reason a whole sentence for the status
 * @param done ends, in any way, when a new description would tell more
 */
public record PendingTable(TableName name, String reason, CompletableFuture<?> done)
    implements UndescribedTable {
  @Override
  public String identity() {
    return "pending " + name;
  }
}
