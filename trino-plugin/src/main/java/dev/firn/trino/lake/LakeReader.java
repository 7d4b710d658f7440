package dev.firn.trino.lake;

import static io.trino.spi.StandardErrorCode.CONFIGURATION_INVALID;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.Lake;
import dev.firn.catalog.address.LakeAddress;
import dev.firn.catalog.embedded.EmbeddedLake;
import dev.firn.catalog.failure.Failures;
import dev.firn.catalog.remote.PluginCatalogProperties;
import io.trino.spi.ErrorCode;
import io.trino.spi.ErrorCodeSupplier;
import io.trino.spi.ErrorType;
import io.trino.spi.TrinoException;
import io.trino.spi.classloader.ThreadContextClassLoader;
import java.nio.Buffer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.NoSuchTableException;
import org.jspecify.annotations.Nullable;

/**
 * The plugin's way to a lake. It connects when first used, and again after a failure to, and it
 * creates nothing there. Thread-safe.
 */
public final class LakeReader implements AutoCloseable {
  private static final ErrorCodeSupplier LAKE_ERROR =
      () -> new ErrorCode(0x0F14_0000, "FIRN_LAKE_ERROR", ErrorType.EXTERNAL);

  private record OpenCatalog(Function<TableIdentifier, Table> tables, Runnable onClose) {}

  private final LakeAddress address;
  private @Nullable OpenCatalog catalog;
  private boolean closed;

  public LakeReader(LakeAddress address) {
    this.address = address;
  }

  /**
   * The table as it is now. Load it again to see a later state.
   *
   * @throws NoSuchTableException if the catalog lacks it
   */
  public Table load(TableIdentifier id) {
    return call("Cannot load " + id, () -> catalog().tables().apply(id));
  }

  /**
   * Runs work that uses Iceberg or Arrow, which find their own classes through the thread's class
   * loader. Its failures become Trino's errors, but for {@link NoSuchTableException}.
   */
  public <T> T call(Supplier<T> work) {
    return call("Cannot read the lake", work);
  }

  @Override
  public synchronized void close() {
    closed = true;
    if (catalog != null) {
      try (var unused = new ThreadContextClassLoader(LakeReader.class.getClassLoader())) {
        catalog.onClose().run();
      }
      catalog = null;
    }
  }

  private static <T> T call(String failure, Supplier<T> work) {
    try (var unused = new ThreadContextClassLoader(LakeReader.class.getClassLoader())) {
      return work.get();
    } catch (TrinoException | NoSuchTableException e) {
      throw e;
    } catch (RuntimeException e) {
      throw new TrinoException(
          e instanceof FirnException.BadSettings ? CONFIGURATION_INVALID : LAKE_ERROR,
          failure + ": " + Failures.describe(e),
          e);
    }
  }

  private synchronized OpenCatalog catalog() {
    if (closed) {
      throw new TrinoException(LAKE_ERROR, "The catalog has been dropped, or Trino is stopping.");
    }
    if (catalog == null) {
      catalog = open();
    }
    return catalog;
  }

  private OpenCatalog open() {
    if (!Buffer.class.getModule().isOpen("java.nio", LakeReader.class.getModule())) {
      throw new TrinoException(
          CONFIGURATION_INVALID,
          "Firn's plugin needs the line %s in etc/jvm.config on every node. Add it, and restart Trino."
              .formatted(PluginCatalogProperties.JVM_OPTION));
    }
    if (!address.exists()) {
      throw new TrinoException(
          CONFIGURATION_INVALID,
          "Trino finds no lake in %s. Run firn sync, or correct the catalog's firn.lake properties."
              .formatted(address));
    }
    if (address instanceof EmbeddedLake embedded) {
      EmbeddedCatalog tables = new EmbeddedCatalog(embedded);
      return new OpenCatalog(tables::load, tables::close);
    }
    Lake lake = address.open();
    return new OpenCatalog(lake.catalog()::loadTable, lake::close);
  }
}
