package dev.firn.postgres.internal.connection;

import dev.firn.source.jdbc.LibraryField;
import java.io.InputStream;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.function.UnaryOperator;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.PGStream;
import org.postgresql.core.QueryExecutorBase;
import org.postgresql.core.VisibleBufferedInputStream;

/**
 * The only access to private fields of PostgreSQL's JDBC driver. Creating one checks that the
 * driver has them.
 */
public final class PgjdbcInternals {
  private final LibraryField pgStream;
  private final LibraryField pgInput;

  public PgjdbcInternals() {
    String library =
        "the PostgreSQL JDBC driver " + PGStream.class.getPackage().getImplementationVersion();
    pgStream = new LibraryField(library, QueryExecutorBase.class, "pgStream", PGStream.class);
    pgInput = new LibraryField(library, PGStream.class, "pgInput", InputStream.class);
  }

  /**
   * The driver's own stream. Its public COPY and replication interfaces allocate an array and take
   * a lock for each message, and a custom socket factory would see only encrypted bytes.
   */
  public PGStream stream(PostgresSession session) throws SQLException {
    return stream(session.connection());
  }

  PGStream stream(Connection connection) throws SQLException {
    return (PGStream) pgStream.get(connection.unwrap(BaseConnection.class).getQueryExecutor());
  }

  /** Puts a filter between the driver and what an idle connection receives, after any TLS. */
  public void filterInput(PostgresSession session, UnaryOperator<InputStream> filter)
      throws SQLException {
    PGStream stream = stream(session);
    InputStream socket = ((VisibleBufferedInputStream) input(stream)).getWrapped();
    pgInput.set(stream, new VisibleBufferedInputStream(filter.apply(socket), 8 << 10));
  }

  /**
   * The stream's buffer, to ask whether bytes have arrived. The public {@link
   * PGStream#hasMessagePending} blocks for a millisecond whenever none have.
   */
  public InputStream input(PGStream stream) {
    return (InputStream) pgInput.get(stream);
  }
}
