package dev.firn.trino.lake;

import static java.util.Objects.requireNonNullElse;

import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;

/**
 * A small process that looks up tables' metadata files in an embedded lake's SQLite catalog. It
 * ends with its standard input, and so with Trino.
 *
 * <p>The plugin must not open that file itself. Trino's Iceberg connector may have it open, through
 * its own copy of SQLite, and POSIX locks belong to a process: one copy would not see the other's
 * locks, and would drop them all by closing the file. That can corrupt the catalog.
 *
 * <p>A request is a namespace and a table. The answer is true and the location, which is empty for
 * no such table, or false and a reason.
 */
final class EmbeddedCatalogProcess {
  private static final int MAX_ATTEMPTS = 3;

  private final Path file;
  private final String catalogName;

  private EmbeddedCatalogProcess(Path file, String catalogName) {
    this.file = file;
    this.catalogName = catalogName;
  }

  public static void main(String[] arguments) throws IOException {
    EmbeddedCatalogProcess catalog =
        new EmbeddedCatalogProcess(Path.of(arguments[0]), arguments[1]);
    DataInputStream requests = new DataInputStream(System.in);
    DataOutputStream answers = new DataOutputStream(System.out);
    while (true) {
      String namespace;
      try {
        namespace = requests.readUTF();
      } catch (EOFException e) {
        return;
      }
      String table = requests.readUTF();
      try {
        String location = catalog.metadataLocation(namespace, table);
        answers.writeBoolean(true);
        answers.writeUTF(location);
      } catch (IOException | SQLException e) {
        answers.writeBoolean(false);
        answers.writeUTF(e.toString());
      }
      answers.flush();
    }
  }

  /**
   * While nobody has the catalog open, it has no write-ahead log, and even a reader would make one
   * in the lake's folder. So it is then read without locks, and again if a writer came meanwhile.
   */
  private String metadataLocation(String namespace, String table) throws IOException, SQLException {
    Path log = Path.of(file.toRealPath() + "-wal");
    for (int attempt = 1; ; attempt++) {
      FileTime modified = Files.getLastModifiedTime(file);
      boolean withoutLocks = attempt < MAX_ATTEMPTS && !Files.exists(log);
      try {
        String location = query(withoutLocks ? "immutable=1" : "mode=ro", namespace, table);
        if (!withoutLocks
            || (!Files.exists(log) && Files.getLastModifiedTime(file).equals(modified))) {
          return location;
        }
      } catch (SQLException e) {
        if (attempt == MAX_ATTEMPTS) {
          throw e;
        }
      }
    }
  }

  private String query(String mode, String namespace, String table) throws SQLException {
    // The driver's open_mode 65 is read-only, with the file given as a URI.
    String url = "jdbc:sqlite:%s?%s&open_mode=65&busy_timeout=30000".formatted(file.toUri(), mode);
    try (Connection connection = DriverManager.getConnection(url);
        PreparedStatement select =
            connection.prepareStatement(
                "SELECT metadata_location FROM iceberg_tables WHERE catalog_name = ?"
                    + " AND table_namespace = ? AND table_name = ?")) {
      select.setString(1, catalogName);
      select.setString(2, namespace);
      select.setString(3, table);
      try (ResultSet rows = select.executeQuery()) {
        return rows.next() ? requireNonNullElse(rows.getString(1), "") : "";
      }
    }
  }
}
