package dev.firn.engine.simulation;

import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableFingerprint;
import dev.firn.source.table.TableName;
import java.util.List;
import java.util.Optional;
import org.apache.iceberg.types.Types;

/**
 * A source table whose definition never changes.
 *
 * @param ranges into how many its copy is split, whatever the machine's number of cores
 */
record ModelTable(TableName name, boolean keyed, int ranges, Optional<String> whyUnavailable)
    implements SourceTable {
  ModelTable(TableName name, boolean keyed, int ranges) {
    this(name, keyed, ranges, Optional.empty());
  }

  ModelTable describedDuring(TableTrouble trouble) {
    return new ModelTable(name, keyed, ranges, trouble.whyUnavailable(name));
  }

  @Override
  public String identity() {
    return name.toString();
  }

  @Override
  public List<SourceColumn> columns() {
    return List.of(
        new SourceColumn(1, "id", "bigint", Types.LongType.get(), false, false),
        new SourceColumn(2, "title", "text", Types.StringType.get(), true, false),
        new SourceColumn(3, "body", "text", Types.StringType.get(), true, false));
  }

  @Override
  public List<Integer> key() {
    return keyed ? List.of(1) : List.of();
  }

  @Override
  public TableFingerprint fingerprint() {
    return new TableFingerprint(identity());
  }
}
