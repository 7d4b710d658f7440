package dev.firn.cli.internal.command;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.table.FirnColumns;
import dev.firn.catalog.table.ReadableTables;
import dev.firn.engine.config.LakeSettings;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.runtime.IngestEngine;
import dev.firn.source.support.NameSuggestions;
import java.io.PrintWriter;
import java.util.List;
import org.apache.iceberg.BaseTable;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.NoSuchNamespaceException;
import org.apache.iceberg.exceptions.NoSuchTableException;
import picocli.CommandLine.Parameters;

/** A command on one table of the lake. It needs no source. */
abstract class TableCommand extends PipelineCommand {
  @Parameters(
      index = "0",
      paramLabel = "TABLE",
      description = "The table's name in the lake, such as public.orders.")
  String name = "";

  abstract void execute(PipelineSettings settings, Table table, PrintWriter out);

  @Override
  final int execute(PipelineSettings settings, PrintWriter out) {
    return new IngestEngine(settings)
        .withLake(
            lake -> {
              execute(settings, load(lake), out);
              return ExitStatus.DONE;
            });
  }

  /** The names of the columns that hold snapshot ids, in the table's rows or in its changes. */
  final List<String> snapshotColumns() {
    return name.startsWith(LakeSettings.META_NAMESPACE + ".checkpoint_")
        ? List.of(FirnColumns.SNAPSHOT, "snapshot_id")
        : List.of(FirnColumns.SNAPSHOT);
  }

  /**
   * Loads the table by name. Listing a shared catalog is slow, so that is done only for a name that
   * is unusual or wrong.
   */
  private Table load(Lake lake) {
    try {
      if (name.matches("\\w+(\\.\\w+)+")
          && lake.catalog().loadTable(TableIdentifier.parse(name)) instanceof BaseTable table) {
        return table;
      }
    } catch (NoSuchTableException | NoSuchNamespaceException e) {
      // The listing finds the table, or suggests a similar name.
    }
    return lake.catalog().loadTable(find(lake));
  }

  private TableIdentifier find(Lake lake) {
    List<TableIdentifier> all = ReadableTables.list(lake, namespace -> true);
    for (TableIdentifier id : all) {
      if (id.toString().equals(name)) {
        return id;
      }
    }
    throw new FirnException.BadSettings(
        "The lake has no table "
            + name
            + "."
            + NameSuggestions.hint(name, all.stream().map(TableIdentifier::toString).toList()));
  }
}
