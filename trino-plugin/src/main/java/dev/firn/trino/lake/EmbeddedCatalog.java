package dev.firn.trino.lake;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.embedded.EmbeddedLake;
import dev.firn.catalog.failure.Failures;
import dev.firn.catalog.storage.LocalFileIO;
import dev.firn.catalog.storage.MetadataCache;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.File;
import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.file.Path;
import java.util.Set;
import org.apache.iceberg.BaseTable;
import org.apache.iceberg.StaticTableOperations;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadataParser;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.NoSuchTableException;
import org.jspecify.annotations.Nullable;

/** Loads the tables of an embedded lake, with an {@link EmbeddedCatalogProcess} to find them. */
final class EmbeddedCatalog implements AutoCloseable {
  private final EmbeddedLake lake;
  private final MetadataCache files = new MetadataCache(new LocalFileIO());
  private @Nullable Process process;

  EmbeddedCatalog(EmbeddedLake lake) {
    this.lake = lake;
  }

  Table load(TableIdentifier id) {
    String location = metadataLocation(id);
    if (location.isEmpty()) {
      throw new NoSuchTableException("Table does not exist: %s", id);
    }
    return new BaseTable(
        new StaticTableOperations(TableMetadataParser.read(files, location), files, null),
        EmbeddedLake.CATALOG_NAME + "." + id);
  }

  @Override
  public synchronized void close() {
    stopProcess();
    files.close();
  }

  private synchronized String metadataLocation(TableIdentifier id) {
    // The second attempt is for a process that has been killed since the last request.
    for (int attempt = 1; ; attempt++) {
      try {
        if (process == null) {
          process = startProcess();
        }
        return ask(process, id);
      } catch (IOException e) {
        stopProcess();
        if (attempt == 2) {
          throw new FirnException.OutsideFailure(
              "The process that reads the catalog in %s does not answer: %s. Trino must be able to start Java, and to write its temporary folder."
                  .formatted(lake, Failures.describe(e)),
              e);
        }
      }
    }
  }

  private String ask(Process reader, TableIdentifier id) throws IOException {
    DataOutputStream request = new DataOutputStream(reader.getOutputStream());
    request.writeUTF(id.namespace().toString());
    request.writeUTF(id.name());
    request.flush();
    DataInputStream response = new DataInputStream(reader.getInputStream());
    boolean succeeded = response.readBoolean();
    String answer = response.readUTF();
    if (!succeeded) {
      throw new FirnException.OutsideFailure(
          "The catalog in %s cannot be read: %s.".formatted(lake, answer));
    }
    return answer;
  }

  private Process startProcess() throws IOException {
    ProcessBuilder java =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-Xmx32m",
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
                "-XX:-UsePerfData",
                // The JVM's own warnings would go to standard output, among the answers.
                "-Xlog:disable",
                "--enable-native-access=ALL-UNNAMED",
                "-Djava.io.tmpdir=" + System.getProperty("java.io.tmpdir"),
                "-cp",
                origin(EmbeddedCatalogProcess.class.getName())
                    + File.pathSeparator
                    + origin("org.sqlite.JDBC"),
                EmbeddedCatalogProcess.class.getName(),
                lake.catalogFile().toString(),
                EmbeddedLake.CATALOG_NAME)
            .redirectError(ProcessBuilder.Redirect.DISCARD);
    // Trino's agents and secrets are not for this process. The locale decides how paths are
    // encoded.
    java.environment().keySet().retainAll(Set.of("LANG", "LC_ALL", "LC_CTYPE", "LD_LIBRARY_PATH"));
    return java.start();
  }

  private void stopProcess() {
    if (process != null) {
      process.destroy();
      process = null;
    }
  }

  /** The jar or folder that a class comes from. The class is not initialized. */
  private static Path origin(String className) throws IOException {
    try {
      Class<?> type = Class.forName(className, false, EmbeddedCatalog.class.getClassLoader());
      return Path.of(type.getProtectionDomain().getCodeSource().getLocation().toURI());
    } catch (ClassNotFoundException | URISyntaxException e) {
      throw new IOException("The plugin's folder lacks " + className, e);
    }
  }
}
