package dev.firn.trino.changes;

import io.trino.spi.connector.ColumnHandle;
import io.trino.spi.connector.ConnectorTableHandle;
import io.trino.spi.connector.TableFunctionApplicationResult;
import io.trino.spi.function.table.ConnectorTableFunctionHandle;
import java.util.List;

/** An analyzed call of {@code system.changes}. */
public record ChangesCall(ChangesTable table) implements ConnectorTableFunctionHandle {
  /** Trino gives a function's processor no list of columns, but it does prune those of a scan. */
  public TableFunctionApplicationResult<ConnectorTableHandle> asScan() {
    return new TableFunctionApplicationResult<>(table, List.<ColumnHandle>copyOf(table.columns()));
  }
}
