package dev.firn.catalog;

import static org.apache.iceberg.types.Types.NestedField.required;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.address.LakeAddress;
import dev.firn.catalog.embedded.EmbeddedLake;
import dev.firn.catalog.remote.RemoteLake;
import dev.firn.catalog.storage.LocalFileIO;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.Statement;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import org.apache.iceberg.BaseTable;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.exceptions.NotFoundException;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class LakeTest {
  private static final TableIdentifier NAME = TableIdentifier.of("public", "items");
  private static final Schema SCHEMA = new Schema(required(1, "id", Types.LongType.get()));

  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(strings = {"my data/the lake", "100%20 #1 & a=b", "what?"})
  void aLakeStaysInItsFolderWhateverThatIsCalled(String name) throws IOException {
    Path path = folder.resolve(name);
    assertThat(new EmbeddedLake(path).exists()).isFalse();
    try (Lake lake = Lake.embedded(path)) {
      lake.namespaces().createNamespace(NAME.namespace());
      lake.catalog().createTable(NAME, SCHEMA).newAppend().commit();
    }
    assertThat(new EmbeddedLake(path).exists()).isTrue();
    try (Lake lake = Lake.embedded(path)) {
      assertThat(lake.catalog().loadTable(NAME).snapshots()).hasSize(1);
    }
    try (Stream<Path> files = Files.walk(folder)) {
      assertThat(files.filter(Files::isRegularFile)).allMatch(file -> file.startsWith(path));
    }
  }

  @Test
  void aCopiedFolderIsRefusedAndTheOldOneStillOpens() throws IOException {
    Path old = lakeWithATable();
    Path copy = folder.resolve("copy");
    try (Stream<Path> files = Files.walk(old)) {
      for (Path file : files.toList()) {
        Files.copy(file, copy.resolve(old.relativize(file).toString()));
      }
    }

    assertThatThrownBy(() -> Lake.embedded(copy))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContainingAll(old.toString(), copy.toString(), "lake.path");
    assertThatThrownBy(new EmbeddedLake(copy)::trinoProperties).hasMessageContaining("lake.path");
    try (Lake lake = Lake.embedded(old)) {
      assertThat(lake.catalog().loadTable(NAME).snapshots()).hasSize(1);
    }
  }

  @Test
  void aMovedFolderOpensOnceItsOldPathLeadsToIt() throws IOException {
    Path old = lakeWithATable();
    Path moved = Files.move(old, folder.resolve("moved"));

    assertThatThrownBy(() -> Lake.embedded(moved))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining("ln -s '" + moved + "' '" + old + "'");
    assertThat(old).doesNotExist();

    Files.createSymbolicLink(old, moved);
    try (Lake lake = Lake.embedded(moved)) {
      lake.catalog().loadTable(NAME).newAppend().commit();
      assertThat(lake.catalog().loadTable(NAME).snapshots()).hasSize(2);
    }
  }

  @Test
  void aTableThatSomeonePutElsewhereIsNoSignOfAMove() {
    Path path = lakeWithATable();
    TableIdentifier outside = TableIdentifier.of("public", "outside");
    try (Lake lake = Lake.embedded(path)) {
      lake.catalog().buildTable(outside, SCHEMA).withLocation("file://" + folder + "/a/b").create();
    }

    try (Lake lake = Lake.embedded(path)) {
      assertThat(lake.catalog().listTables(NAME.namespace())).contains(NAME, outside);
    }
  }

  @Test
  void aSecondOpeningSeesCommitsDespiteItsCache() {
    try (Lake writer = Lake.embedded(folder);
        Lake reader = Lake.embedded(folder)) {
      Table written = writer.catalog().createTable(NAME, SCHEMA);
      Table read = reader.catalog().loadTable(NAME);
      written.updateProperties().set("owner", "analysts").commit();
      read.refresh();
      assertThat(read.properties()).containsEntry("owner", "analysts");
    }
  }

  /** A file in the way makes this fail even for root, who ignores permissions. */
  @Test
  void aFolderThatCannotBeWrittenIsNamedWithTheSettingToCheck() throws IOException {
    Path path = Files.createFile(folder.resolve("file")).resolve("lake");
    assertThatThrownBy(() -> Lake.embedded(path))
        .isInstanceOf(FirnException.OutsideFailure.class)
        .hasMessageContainingAll(path.toString(), "lake.path");
  }

  @Test
  void aCatalogThatIsNoDatabaseIsReported() throws IOException {
    Files.writeString(folder.resolve("catalog.db"), "not a database".repeat(100));
    assertThatThrownBy(() -> Lake.embedded(folder))
        .isInstanceOf(FirnException.OutsideFailure.class)
        .hasMessageContaining("not a database");
  }

  @ParameterizedTest
  @ValueSource(strings = {"format-version", "schemas", "last-column-id"})
  @Timeout(60) // Iceberg would read it again for a minute and a half.
  void metadataThatIsJsonButNotIcebergsIsDamagedUntilItIsRestored(String key) throws IOException {
    Path path = lakeWithATable();
    Path file;
    try (Lake lake = Lake.embedded(path)) {
      BaseTable table = (BaseTable) lake.catalog().loadTable(NAME);
      file =
          LocalFileIO.localPath(table.operations().current().metadataFileLocation()).orElseThrow();
    }
    String whole = Files.readString(file);
    Files.writeString(file, whole.replace('"' + key + '"', "\"other\""));

    try (Lake lake = Lake.embedded(path)) {
      assertThatThrownBy(() -> lake.catalog().loadTable(NAME))
          .isInstanceOf(NotFoundException.class)
          .hasMessageContaining("damaged");
      Files.writeString(file, whole);
      assertThat(lake.catalog().loadTable(NAME).snapshots()).hasSize(1);
    }
  }

  private Path lakeWithATable() {
    Path path = folder.resolve("lake");
    try (Lake lake = Lake.embedded(path)) {
      lake.catalog().createTable(NAME, SCHEMA).newAppend().commit();
    }
    return path;
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aNewLakeCanBeOpenedByManyAtOnce(boolean embedded) throws Exception {
    int openers = 4;
    ExecutorService threads = Executors.newFixedThreadPool(openers);
    try {
      for (int round = 0; round < 20; round++) {
        LakeAddress address = address(embedded, folder.resolve("lake" + round));
        CyclicBarrier start = new CyclicBarrier(openers);
        Callable<List<Namespace>> opener =
            () -> {
              start.await();
              try (Lake opened = address.open()) {
                return opened.namespaces().listNamespaces();
              }
            };
        for (Future<List<Namespace>> seen :
            threads.invokeAll(Collections.nCopies(openers, opener))) {
          assertThat(seen.get()).isEmpty();
        }
      }
    } finally {
      threads.shutdownNow();
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aNewLakeWaitsForAnOpenerThatIsWritingItsFirstPage(boolean embedded) throws Exception {
    LakeAddress address = address(embedded, folder);
    FutureTask<Boolean> opening =
        new FutureTask<>(
            () -> {
              address.exists();
              address.open().close();
              return address.exists();
            });
    Thread opener = new Thread(opening);
    try (Connection first =
            DriverManager.getConnection("jdbc:sqlite:" + folder.resolve("catalog.db"));
        Statement statement = first.createStatement()) {
      statement.execute("BEGIN IMMEDIATE");
      opener.start();
      while (opener.isAlive() && opener.getState() != Thread.State.TIMED_WAITING) {
        Thread.sleep(1);
      }
    }

    assertThat(opening.get()).isTrue();
  }

  private static LakeAddress address(boolean embedded, Path path) throws IOException {
    Files.createDirectories(path);
    String uri = "jdbc:sqlite:%s/catalog.db?journal_mode=WAL&busy_timeout=30000".formatted(path);
    return embedded
        ? new EmbeddedLake(path)
        : new RemoteLake(Map.of("type", "jdbc", "uri", uri, "warehouse", "file://" + path));
  }
}
