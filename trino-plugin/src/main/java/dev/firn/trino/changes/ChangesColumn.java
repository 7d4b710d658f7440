package dev.firn.trino.changes;

import io.trino.spi.connector.ColumnHandle;
import io.trino.spi.connector.ColumnMetadata;
import io.trino.spi.type.Type;

/**
 * A column of the changes.
 *
 * @param name as the lake has it, while Trino's is in lower case
 */
public record ChangesColumn(String name, Type type) implements ColumnHandle {
  public ColumnMetadata metadata() {
    return new ColumnMetadata(name, type);
  }

  @Override
  public String toString() {
    return name;
  }
}
