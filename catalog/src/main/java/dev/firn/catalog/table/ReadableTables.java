package dev.firn.catalog.table;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.failure.Failures;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.NoSuchNamespaceException;
import org.apache.iceberg.exceptions.NoSuchTableException;
import org.apache.iceberg.exceptions.NotFoundException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Lists and loads tables, skipping those that are dropped, broken or forbidden, as other people's
 * tables in a shared catalog may be. An outage is still thrown.
 */
public final class ReadableTables {
  private static final Logger LOG = LoggerFactory.getLogger(ReadableTables.class);

  private ReadableTables() {}

  /** The tables of some top-level namespaces. */
  public static List<TableIdentifier> list(Lake lake, Predicate<Namespace> wanted) {
    return lake.namespaces().listNamespaces().stream()
        .filter(wanted)
        .flatMap(
            namespace -> ifReadable(namespace, () -> lake.catalog().listTables(namespace)).stream())
        .flatMap(List::stream)
        .toList();
  }

  public static Optional<Table> load(Lake lake, TableIdentifier id) {
    return ifReadable(id, () -> lake.catalog().loadTable(id));
  }

  private static <T> Optional<T> ifReadable(Object name, Supplier<T> read) {
    try {
      return Optional.of(read.get());
    } catch (NoSuchTableException | NoSuchNamespaceException gone) {
      return Optional.empty();
    } catch (FirnException.BadSettings | NotFoundException e) {
      // Denied access is normal in a shared catalog. A missing file deserves a warning.
      String line = "Leaving out {}, which cannot be read: {}.";
      // Not slf4j 2's atLevel: on Flink, Firn logs through 1.7.
      if (e instanceof NotFoundException) {
        LOG.warn(line, name, Failures.describe(e));
      } else {
        LOG.info(line, name, Failures.describe(e));
      }
      return Optional.empty();
    }
  }
}
