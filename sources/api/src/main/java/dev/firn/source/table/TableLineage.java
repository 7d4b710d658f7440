package dev.firn.source.table;

import java.util.List;
import java.util.Set;

/**
 * Where a table's rows may have been under another name, as far as its source can tell.
 *
 * @param identities of the table and its partitions. Each survives a rename, and no other table of
 *     the source has it. Empty where the source has no such identities.
 * @param ancestors the tables that it inherits columns from, directly or not
 */
public record TableLineage(Set<String> identities, List<Ancestor> ancestors) {
  public static final TableLineage UNKNOWN = new TableLineage(Set.of(), List.of());

  /** A table that another inherits from. */
  public record Ancestor(TableName name, String identity) {}
}
