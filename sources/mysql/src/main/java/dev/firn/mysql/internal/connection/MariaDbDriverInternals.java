package dev.firn.mysql.internal.connection;

import dev.firn.source.jdbc.LibraryField;
import java.sql.ResultSet;
import org.mariadb.jdbc.client.result.Result;
import org.mariadb.jdbc.util.VersionFactory;

/**
 * The only access to private fields of MariaDB's JDBC driver. Creating one checks that the driver
 * has them.
 */
public final class MariaDbDriverInternals {
  private final LibraryField data;
  private final LibraryField rowPointer;

  public MariaDbDriverInternals() {
    String library = "MariaDB Connector/J " + VersionFactory.getInstance().getVersion();
    data = new LibraryField(library, Result.class, "data", byte[][].class);
    rowPointer = new LibraryField(library, Result.class, "rowPointer", int.class);
  }

  /**
   * The protocol packet of a result's current row. JDBC's getters would make an object for each
   * value. A codec plugin could reach the packet too, but the driver searches all its codecs for
   * one at each row, which slows a copy down.
   */
  public byte[] currentRowPacket(ResultSet rows) {
    return ((byte[][]) data.get(rows))[(int) rowPointer.get(rows)];
  }
}
