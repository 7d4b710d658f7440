package dev.firn.query;

import dev.firn.catalog.address.OpenLake;
import dev.firn.engine.config.PipelineFile;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.engine.runtime.IngestEngine;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.function.Supplier;
import org.apache.iceberg.BaseTable;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableOperations;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.catalog.SupportsNamespaces;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.io.PositionOutputStream;

/**
 * A pipeline's real lake, with hooks through which a test can fail or delay each commit and each
 * write.
 */
final class FaultyLake {
  /** Wraps one step, which it may run, skip, delay or follow with a failure. */
  @FunctionalInterface
  interface Hook {
    void around(String subject, Runnable step);
  }

  /** Both halves of what {@link OpenLake} takes. */
  interface CatalogWithNamespaces extends Catalog, SupportsNamespaces {}

  private static final Hook PASS = (subject, step) -> step.run();

  private final PipelineFixture pipeline;
  private volatile Hook onCommit = PASS;
  private volatile Hook onWrite = PASS;

  FaultyLake(PipelineFixture pipeline) {
    this.pipeline = pipeline;
  }

  /** The subject is the table's name without its namespace. */
  FaultyLake onCommit(Hook hook) {
    onCommit = hook;
    return this;
  }

  /** The subject is the location of a data file, delete file or manifest. */
  FaultyLake onWrite(Hook hook) {
    onWrite = hook;
    return this;
  }

  void clearFaults() {
    onCommit = PASS;
    onWrite = PASS;
  }

  IngestEngine engine() {
    PipelineSettings settings = PipelineFile.load(pipeline.file(), Map.of());
    Catalog real = pipeline.lake().open().catalog();
    CatalogWithNamespaces catalog =
        wrap(CatalogWithNamespaces.class, real, (method, call) -> faulty(call.get()));
    return new IngestEngine(settings, () -> new OpenLake(catalog, () -> {}));
  }

  Table table(String name) {
    return faultyTable(pipeline.lake().table(name));
  }

  /** Tables come from the catalog itself, and from its builders. */
  private Object faulty(Object result) {
    if (result instanceof Catalog.TableBuilder builder) {
      return wrap(Catalog.TableBuilder.class, builder, (method, call) -> faulty(call.get()));
    }
    return result instanceof Table table ? faultyTable(table) : result;
  }

  private Table faultyTable(Table table) {
    String name = table.name().substring(table.name().lastIndexOf('.') + 1);
    FileIO io =
        wrap(
            FileIO.class,
            table.io(),
            (method, call) ->
                method.equals("newOutputFile") ? faultyFile((OutputFile) call.get()) : call.get());
    TableOperations operations =
        wrap(
            TableOperations.class,
            ((HasTableOperations) table).operations(),
            (method, call) -> {
              if (method.equals("commit")) {
                onCommit.around(name, call::get);
                return null;
              }
              return method.equals("io") ? io : call.get();
            });
    return new BaseTable(operations, table.name());
  }

  private OutputFile faultyFile(OutputFile file) {
    return wrap(
        OutputFile.class,
        file,
        (method, call) ->
            method.startsWith("create")
                ? new FaultyStream(file.location(), (PositionOutputStream) call.get())
                : call.get());
  }

  private static <T> T wrap(
      Class<T> type, Object real, BiFunction<String, Supplier<Object>, Object> handler) {
    return type.cast(
        Proxy.newProxyInstance(
            type.getClassLoader(),
            new Class<?>[] {type},
            (proxy, method, arguments) ->
                handler.apply(
                    method.getName(),
                    () -> {
                      try {
                        return method.invoke(real, arguments);
                      } catch (InvocationTargetException e) {
                        throw (RuntimeException) e.getCause();
                      } catch (IllegalAccessException e) {
                        throw new IllegalStateException(e);
                      }
                    })));
  }

  private final class FaultyStream extends PositionOutputStream {
    private final String location;
    private final PositionOutputStream real;

    FaultyStream(String location, PositionOutputStream real) {
      this.location = location;
      this.real = real;
    }

    @Override
    public long getPos() throws IOException {
      return real.getPos();
    }

    @Override
    public void write(int value) throws IOException {
      write(new byte[] {(byte) value}, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
      try {
        onWrite.around(location, () -> {});
      } catch (UncheckedIOException e) {
        throw e.getCause();
      }
      real.write(bytes, offset, length);
    }

    @Override
    public void close() throws IOException {
      real.close();
    }
  }
}
