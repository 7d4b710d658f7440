package dev.firn.catalog.embedded;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.storage.LocalFileIO;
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

/**
 * Notices an embedded lake whose folder was copied or moved. Iceberg's metadata names every file by
 * its whole path, so such a lake would read, write and delete the files of the old folder.
 */
final class MovedLakeDetector {
  /**
   * The depth of a metadata file in the lake's folder: namespace, table, {@code metadata}, file.
   */
  private static final int METADATA_FILE_DEPTH = 4;

  private MovedLakeDetector() {}

  /**
   * Refuses a lake whose tables name their files in another folder. A table that someone has put
   * elsewhere on purpose is allowed: it has no folder of the same name here, and is not in {@code
   * firn_meta}.
   *
   * @throws FirnException.BadSettings if the lake was moved
   */
  static void check(Path folder, String catalogUri) throws IOException, SQLException {
    Path oldFolder = null;
    boolean writtenSince = false;
    for (Path file : metadataFiles(catalogUri)) {
      int names = file.getNameCount();
      if (names > METADATA_FILE_DEPTH) {
        Path inLake = file.subpath(names - METADATA_FILE_DEPTH, names);
        Path lakeOfFile = file.resolve("../".repeat(METADATA_FILE_DEPTH)).normalize();
        Path here = folder.resolve(inLake);
        if (!(Files.exists(lakeOfFile) && Files.isSameFile(lakeOfFile, folder))
            && (inLake.startsWith("firn_meta") || Files.isDirectory(here.resolveSibling("")))) {
          oldFolder = lakeOfFile;
          writtenSince |= Files.exists(file) && !Files.exists(here);
        }
      }
    }
    if (oldFolder != null) {
      throw new FirnException.BadSettings(
          "The lake in %s was copied or moved from %s, and its tables still name their files there. Nothing was changed. %s Or start a new lake: set lake.path to an empty folder, and run firn recopy --all."
              .formatted(folder, oldFolder, remedy(folder, oldFolder, writtenSince)));
    }
  }

  private static String remedy(Path folder, Path oldFolder, boolean writtenSince) {
    if (writtenSince) {
      return "The newest files are in that folder, and the newest catalog is in this one. With"
          + " nothing running, replace the files catalog.db* there by those from here, and"
          + " set lake.path to "
          + oldFolder
          + ".";
    }
    if (Files.exists(oldFolder)) {
      return "Set lake.path to " + oldFolder + ".";
    }
    return "Move it back, or have the old path lead to it (ln -s %s %s)."
        .formatted(quoted(folder), quoted(oldFolder));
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
