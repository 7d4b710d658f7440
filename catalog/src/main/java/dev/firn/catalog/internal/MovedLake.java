package dev.firn.catalog.internal;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.internal.storage.LocalFileIO;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * Notices an embedded lake whose folder was copied or moved. Iceberg's metadata names every file by
 * its whole path, so such a lake would read, write and delete the files of the old folder.
 */
final class MovedLake {
  /** Below the lake's folder: the namespace, the table, {@code metadata} and the file. */
  private static final int DEPTH = 4;

  private MovedLake() {}

  /**
   * The refusal of a lake whose tables lie in another folder. A table that someone has put
   * elsewhere on purpose has no folder of the same name here, and is not among Firn's checkpoints.
   */
  static Optional<FirnException> refusal(Path folder, String catalogUri)
      throws IOException, SQLException {
    Path home = null;
    boolean writtenSince = false;
    for (Path file : metadataFiles(catalogUri)) {
      int names = file.getNameCount();
      if (names > DEPTH) {
        Path inLake = file.subpath(names - DEPTH, names);
        Path around = file.resolve("../".repeat(DEPTH)).normalize();
        Path here = folder.resolve(inLake);
        if (!(Files.exists(around) && Files.isSameFile(around, folder))
            && (inLake.startsWith("firn_meta") || Files.isDirectory(here.resolveSibling("")))) {
          home = around;
          writtenSince |= Files.exists(file) && !Files.exists(here);
        }
      }
    }
    if (home == null) {
      return Optional.empty();
    }
    return Optional.of(
        new FirnException.BadSettings(
            "The lake in %s was copied or moved from %s, and its tables still name their files there. Nothing was changed. %s Or start a new lake: set lake.path to an empty folder, and run firn recopy --all."
                .formatted(folder, home, remedy(folder, home, writtenSince))));
  }

  private static String remedy(Path folder, Path home, boolean writtenSince) {
    if (writtenSince) {
      return "The newest files are in that folder, and the newest catalog is in this one. With"
          + " nothing running, replace the files catalog.db* there by those from here, and"
          + " set lake.path to "
          + home
          + ".";
    }
    if (Files.exists(home)) {
      return "Set lake.path to " + home + ".";
    }
    return "Move it back, or have the old path lead to it (ln -s %s %s)."
        .formatted(quoted(folder), quoted(home));
  }

  private static List<Path> metadataFiles(String catalogUri) throws SQLException {
    List<Path> files = new ArrayList<>();
    try (Connection connection = DriverManager.getConnection(catalogUri);
        Statement statement = connection.createStatement();
        ResultSet tables = statement.executeQuery("SELECT metadata_location FROM iceberg_tables")) {
      while (tables.next()) {
        LocalFileIO.localPath(String.valueOf(tables.getString(1))).ifPresent(files::add);
      }
    }
    return files;
  }

  private static String quoted(Path path) {
    return "'" + path.toString().replace("'", "'\\''") + "'";
  }
}
