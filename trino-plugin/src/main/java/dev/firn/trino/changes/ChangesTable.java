package dev.firn.trino.changes;

import dev.firn.feed.ChangeFeed;
import dev.firn.feed.ChangeSplit;
import dev.firn.feed.Changes;
import dev.firn.trino.lake.LakeReader;
import io.trino.spi.connector.ColumnHandle;
import io.trino.spi.connector.ConnectorTableHandle;
import io.trino.spi.connector.ConnectorTableMetadata;
import io.trino.spi.connector.SchemaTableName;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;

/**
 * One call's changes, as a table that Trino scans. Its commits and columns are fixed when the query
 * is analyzed.
 *
 * @param name the table's name in Trino, and the next two its name in the lake
 * @param selected the columns that the call has named, or none for all
 * @param range all the changes as one split, unless there are none
 */
public record ChangesTable(
    SchemaTableName name,
    String lakeNamespace,
    String lakeName,
    List<String> selected,
    List<ChangesColumn> columns,
    Optional<ChangeSplit> range)
    implements ConnectorTableHandle {

  public ConnectorTableMetadata metadata() {
    return new ConnectorTableMetadata(name, columns.stream().map(ChangesColumn::metadata).toList());
  }

  public Map<String, ColumnHandle> columnsByName() {
    Map<String, ColumnHandle> byName = new LinkedHashMap<>();
    columns.forEach(column -> byName.put(column.metadata().getName(), column));
    return byName;
  }

  /** The changes of the whole range, or of a part. */
  Changes open(LakeReader lake, ChangeSplit part) {
    Table table = lake.load(TableIdentifier.of(lakeNamespace, lakeName));
    return ChangeFeed.of(table).select(selected).read(part);
  }

  /** What EXPLAIN shows. */
  @Override
  public String toString() {
    return "changes of " + name + range.map(all -> " up to " + all.end()).orElse("");
  }
}
