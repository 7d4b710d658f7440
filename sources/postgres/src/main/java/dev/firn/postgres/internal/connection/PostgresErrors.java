package dev.firn.postgres.internal.connection;

import static dev.firn.postgres.internal.connection.PostgresSql.identifier;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import java.net.UnknownHostException;
import java.sql.SQLException;
import java.util.Objects;
import org.postgresql.util.PSQLException;

/**
 * Translates the driver's errors into a {@link FirnException} that states the fix. Its subtype says
 * who must act.
 */
public final class PostgresErrors {
  private PostgresErrors() {}

  static FirnException whileConnecting(PostgresSettings source, SQLException failure) {
    String state = sqlState(failure);
    String message = serverMessage(failure);
    if (state.equals("28P01")
        || message.contains("no password was provided")
        || message.contains("password is an empty")) {
      String problem = state.equals("28P01") ? "rejected the password of" : "wants a password for";
      return new FirnException.BadSettings(
          "PostgreSQL at %s %s user \"%s\". Set source.password to the right one, for instance as ${PGPASSWORD}."
              .formatted(source, problem, source.user()),
          failure);
    }
    if (state.equals("42501")
        && (message.contains("replication") || message.contains("REPLICATION"))) {
      return new FirnException.BadSettings(missingReplicationRole(source), failure);
    }
    if (message.contains("unsupported startup parameter: replication")) {
      return new FirnException.BadSettings(
          "%s is a connection pooler that does not pass replication connections on. Put PostgreSQL's own host and port in source.url."
              .formatted(source),
          failure);
    }
    if (state.equals("3D000")) {
      return new FirnException.BadSettings(
          "PostgreSQL at %s has no database \"%s\". Correct its name at the end of source.url."
              .formatted(source, source.database()),
          failure);
    }
    if (state.startsWith("28") || state.equals("42501")) {
      return new FirnException.BadSettings(
          "PostgreSQL at %s refused the connection: %s. Check the user and database in source.url, and the server's pg_hba.conf."
              .formatted(source, message),
          failure);
    }
    if (message.matches("(?is).*(ssl|certific|pkix|host ?name .* verif).*")
        && !message.contains("handshake")) {
      return new FirnException.BadSettings(
          "TLS with PostgreSQL at %s failed: %s. Check sslmode and sslrootcert at the end of source.url, and that the server's certificate names this host."
              .formatted(source, message),
          failure);
    }
    String cause =
        failure.getCause() instanceof UnknownHostException ? "the host name is unknown" : message;
    return new FirnException.OutsideFailure(
        "Cannot reach PostgreSQL at %s: %s. Check the host and port in source.url, and that the server is up and takes connections from this machine."
            .formatted(source, cause),
        failure);
  }

  public static FirnException whileRunning(PostgresSettings source, SQLException failure) {
    String message = serverMessage(failure);
    String user = identifier(source.user());
    return switch (sqlState(failure)) {
      case "42501" -> {
        String fix;
        if (message.contains("replication slot")) {
          fix = "Run: ALTER ROLE " + user + " REPLICATION";
        } else if (message.contains("must be owner of publication")) {
          fix =
              "Give it to "
                  + user
                  + " with ALTER PUBLICATION … OWNER TO, or name it in source.publication";
        } else if (message.contains("for database")) {
          fix =
              "To create its publication, Firn needs: GRANT CREATE ON DATABASE "
                  + identifier(source.database())
                  + " TO "
                  + user;
        } else {
          fix = "Grant " + user + " that right";
        }
        yield new FirnException.BadSettings(
            "PostgreSQL at %s refused: %s. %s.".formatted(source, message, fix), failure);
      }
      case "53400" ->
          new FirnException.OutsideFailure(
              "PostgreSQL at %s refused: %s. Firn needs a slot, and a second one while it copies. Drop an unused slot, or raise max_replication_slots."
                  .formatted(source, message),
              failure);
      case "55P03" ->
          new FirnException.OutsideFailure(
              "A table in %s is locked by another session, and Firn will not queue behind it. Nothing is lost; try again."
                  .formatted(source),
              failure);
      default ->
          new FirnException.OutsideFailure(
              "PostgreSQL at %s failed: %s. Nothing is lost; try again.".formatted(source, message),
              failure);
    };
  }

  /** Whether the server refused a statement for the values or names in it. */
  public static boolean isDataError(FirnException failure) {
    return failure.getCause() instanceof SQLException cause
        && sqlState(cause).matches("(22|23|42(?!501)|P0).*");
  }

  private static String missingReplicationRole(PostgresSettings source) {
    return "The user \"%s\" may not read the log of %s. Run: ALTER ROLE %s REPLICATION (on Amazon RDS: GRANT rds_replication TO %3$s)."
        .formatted(source.user(), source, identifier(source.user()));
  }

  private static String sqlState(SQLException failure) {
    return Objects.requireNonNullElse(failure.getSQLState(), "");
  }

  /**
   * The server's primary message. The detail is left out, as is the end of a data error's message,
   * because both quote users' values.
   */
  private static String serverMessage(SQLException failure) {
    if (failure instanceof PSQLException error && error.getServerErrorMessage() != null) {
      String message = String.valueOf(error.getServerErrorMessage().getMessage());
      return sqlState(failure).startsWith("22")
          ? message.replaceFirst("(?s): .*|\".*", "")
          : message;
    }
    return Failures.describe(failure);
  }
}
