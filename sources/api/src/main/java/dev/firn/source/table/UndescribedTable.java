package dev.firn.source.table;

import java.util.List;
import java.util.Optional;

/** A table of which only the name is known. */
public sealed interface UndescribedTable extends SourceTable
    permits PendingTable, UnavailableTable {
  /** Why no more is known, as a whole sentence. */
  String reason();

  @Override
  default List<SourceColumn> columns() {
    return List.of();
  }

  @Override
  default List<Integer> key() {
    return List.of();
  }

  @Override
  default Optional<String> whyUnavailable() {
    return Optional.of(reason());
  }
}
