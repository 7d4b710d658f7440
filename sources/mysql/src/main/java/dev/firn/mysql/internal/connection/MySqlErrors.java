package dev.firn.mysql.internal.connection;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.mysql.internal.sql.MySqlQuoting;
import dev.firn.source.jdbc.MySqlJdbcOptions;
import java.security.GeneralSecurityException;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.util.Set;

/**
 * Translates the driver's errors into a {@link FirnException} that states the fix. Its subtype says
 * who must act.
 */
public final class MySqlErrors {
  private static final int DATABASE_ACCESS_DENIED = 1044;
  private static final int ACCESS_DENIED = 1045;
  private static final int UNKNOWN_DATABASE = 1049;
  private static final int UNKNOWN_COLUMN = 1054;
  private static final int TABLE_ACCESS_DENIED = 1142;
  private static final int COLUMN_ACCESS_DENIED = 1143;
  private static final int UNKNOWN_TABLE = 1146;
  private static final int LOCK_TIMEOUT = 1205;
  private static final int NO_PRIVILEGE = 1227;
  private static final int LOG_UNREADABLE = 1236;
  private static final int TABLE_REBUILT = 1412;
  private static final int TABLE_SKIPPED = 1684;

  private MySqlErrors() {}

  static FirnException whileConnecting(MySqlSettings source, SQLException failure) {
    String message = serverMessage(failure);
    String problem =
        switch (failure.getErrorCode()) {
          case ACCESS_DENIED ->
              "refused the user \"%s\". Set source.password to the right one, and check that the account takes connections from this machine, and whether it requires TLS"
                  .formatted(source.user());
          case UNKNOWN_DATABASE ->
              "has no database \"%s\". Correct its name at the end of source.url"
                  .formatted(source.database());
          case DATABASE_ACCESS_DENIED ->
              "refused: %s. Run: %s".formatted(message, grantSelect(source));
          default ->
              MySqlJdbcOptions.isLackOfTls(failure) || isTlsFailure(failure)
                  ? "did not agree on TLS: %s. Check sslMode and serverSslCert in source.url"
                      .formatted(message)
                  : null;
        };
    if (problem != null) {
      return new FirnException.BadSettings("MySQL at %s %s.".formatted(source, problem), failure);
    }
    return new FirnException.OutsideFailure(
        "Cannot reach MySQL at %s: %s. Check the host and port in source.url, and that the server is up and takes connections from this machine."
            .formatted(source, message),
        failure);
  }

  public static FirnException whileRunning(MySqlSettings source, SQLException failure) {
    String message = serverMessage(failure);
    return switch (failure.getErrorCode()) {
      case NO_PRIVILEGE, ACCESS_DENIED ->
          new FirnException.BadSettings(
              "MySQL at %s refused: %s. To read the binlog, run: GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %s."
                  .formatted(source, message, account(source)),
              failure);
      case DATABASE_ACCESS_DENIED, TABLE_ACCESS_DENIED, COLUMN_ACCESS_DENIED ->
          new FirnException.BadSettings(
              "MySQL at %s refused: %s. Leave the table out under tables, or run: %s."
                  .formatted(source, message, grantSelect(source)),
              failure);
      case LOCK_TIMEOUT ->
          new FirnException.OutsideFailure(
              "A table in %s is locked by another session. Nothing is lost; try again."
                  .formatted(source),
              failure);
      case LOG_UNREADABLE ->
          new FirnException.NeedsDecision(
              "MySQL at %s cannot send its binlog from the lake's position: %s. The lake was left as it is. If that part of the log is gone: firn recopy --all"
                  .formatted(source, message));
      default ->
          new FirnException.OutsideFailure(
              "MySQL at %s failed: %s. Nothing is lost; try again.".formatted(source, message),
              failure);
    };
  }

  /** Whether a read failed because the table is no longer the one that was described. */
  public static boolean isCausedByDdl(FirnException failure) {
    return failure.getCause() instanceof SQLException cause
        && Set.of(UNKNOWN_COLUMN, UNKNOWN_TABLE, TABLE_REBUILT).contains(cause.getErrorCode());
  }

  public static boolean isLockTimeout(FirnException failure) {
    return failure.getCause() instanceof SQLException cause && cause.getErrorCode() == LOCK_TIMEOUT;
  }

  /** Whether a warning says that {@code information_schema} has left out a table that is locked. */
  static boolean isTableSkipped(SQLWarning warning) {
    return warning.getErrorCode() == LOCK_TIMEOUT || warning.getErrorCode() == TABLE_SKIPPED;
  }

  /**
   * The account, for a GRANT in a message. It assumes the usual host pattern; {@code SELECT
   * CURRENT_USER()} shows the real one.
   */
  public static String account(MySqlSettings source) {
    return MySqlQuoting.literal(source.user()) + "@'%'";
  }

  public static String grantScope(MySqlSettings source) {
    return source.database().isEmpty() ? "*.*" : MySqlQuoting.identifier(source.database()) + ".*";
  }

  private static String grantSelect(MySqlSettings source) {
    return "GRANT SELECT ON %s TO %s".formatted(grantScope(source), account(source));
  }

  private static boolean isTlsFailure(Throwable failure) {
    return failure instanceof GeneralSecurityException
        || String.valueOf(failure.getMessage()).contains("certificate")
        || (failure.getCause() != null && isTlsFailure(failure.getCause()));
  }

  private static String serverMessage(SQLException failure) {
    return Failures.describe(failure).replaceFirst("^\\(conn=-?\\d+\\) ", "");
  }
}
