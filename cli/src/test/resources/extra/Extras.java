import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.Properties;
import org.apache.iceberg.Files;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.io.PositionOutputStream;
import org.apache.iceberg.io.SeekableInputStream;
import org.apache.iceberg.jdbc.JdbcCatalog;

/** What a user's own jar might hold. ArchiveIT compiles it. */
public final class Extras {
  public static final class Shelf extends JdbcCatalog {}

  public static final class Driver extends org.sqlite.JDBC {
    static {
      try {
        DriverManager.registerDriver(new Driver());
      } catch (SQLException e) {
        throw new IllegalStateException(e);
      }
    }

    @Override
    public Connection connect(String url, Properties properties) throws SQLException {
      return url.startsWith("jdbc:extra:")
          ? super.connect(url.replace("extra", "sqlite") + "?busy_timeout=30000", properties)
          : null;
    }
  }

  /** Keeps drawer://a/b in ./a/b. */
  public static final class Drawer implements FileIO {
    @Override
    public InputFile newInputFile(String location) {
      return new Sheet(location);
    }

    @Override
    public OutputFile newOutputFile(String location) {
      return new Sheet(location);
    }

    @Override
    public void deleteFile(String location) {
      new Sheet(location).file().delete();
    }
  }

  private record Sheet(String location) implements InputFile, OutputFile {
    java.io.File file() {
      return new java.io.File(location.substring("drawer://".length()));
    }

    @Override
    public long getLength() {
      return file().length();
    }

    @Override
    public SeekableInputStream newStream() {
      return Files.localInput(file()).newStream();
    }

    @Override
    public boolean exists() {
      return file().exists();
    }

    @Override
    public PositionOutputStream create() {
      return createOrOverwrite();
    }

    @Override
    public PositionOutputStream createOrOverwrite() {
      file().getParentFile().mkdirs();
      return Files.localOutput(file()).createOrOverwrite();
    }

    @Override
    public InputFile toInputFile() {
      return this;
    }
  }
}
