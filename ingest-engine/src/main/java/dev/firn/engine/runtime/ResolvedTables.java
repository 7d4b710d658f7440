package dev.firn.engine.runtime;

import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.LakeTableResolver;
import dev.firn.engine.plan.TablePlanner;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableName;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * A pipeline's tables at the start of a cycle.
 *
 * @param targets the lake's table of each source table, apart from those that are parked for the
 *     lack of one
 * @param refused why some of the targets must not be read
 * @param dropped the lake's tables whose source has gone
 */
record ResolvedTables(
    LakeTableResolver lakeTables,
    TablePlanner planner,
    Map<TableName, SourceTable> described,
    Map<TableName, LakeTable> targets,
    Map<TableName, String> refused,
    List<LakeTable> dropped) {

  /** The targets and the dropped tables. */
  Map<TableName, LakeTable> all() {
    Map<TableName, LakeTable> all = new LinkedHashMap<>(targets);
    dropped.forEach(table -> all.put(table.source(), table));
    return all;
  }
}
