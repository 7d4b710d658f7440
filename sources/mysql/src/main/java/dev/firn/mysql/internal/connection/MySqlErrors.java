package dev.firn.mysql.internal.connection;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.mysql.internal.sql.MySqlQuoting;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.jdbc.MySqlJdbcOptions;
import dev.firn.source.table.TableName;
import java.security.GeneralSecurityException;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;

/**
 * Translates the driver's errors into a {@link FirnException} that states the fix. Its subtype says
 * who must act.
 */
public final class MySqlErrors {
  public static final String LOCKED =
      "Another session holds a metadata lock on it, or on a table that its foreign keys refer to."
          + " SHOW PROCESSLIST shows the sessions.";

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

  private static final int STATEMENT_TIMEOUT = 3024;

  /** The server or the account has as many connections as it may. */
  private static final Set<Integer> TOO_MANY_CONNECTIONS = Set.of(1040, 1203, 1226);

  /** A table's files are missing or damaged, or its engine is not loaded or fails. */
  private static final Set<Integer> TABLE_BROKEN =
      Set.of(
          126, 144, 145, 1016, 1017, 1030, 1033, 1034, 1035, 1194, 1195, 1286, 1296, 1712, 1812,
          1814, 1877, 1932);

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
    String message =
        source.sockets().hasStalled() ? SocketGroup.stallReason() : serverMessage(failure);
    return switch (failure.getErrorCode()) {
      case NO_PRIVILEGE, ACCESS_DENIED ->
          new FirnException.BadSettings(
              // The server's own words advise SUPER.
              "MySQL at %s does not let this user read the binlog. Run: GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %s."
                  .formatted(source, account(source)),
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
        && Set.of(UNKNOWN_DATABASE, UNKNOWN_COLUMN, UNKNOWN_TABLE, TABLE_REBUILT)
            .contains(cause.getErrorCode());
  }

  public static boolean isLockTimeout(FirnException failure) {
    return Set.of(LOCK_TIMEOUT, STATEMENT_TIMEOUT, TABLE_SKIPPED).contains(codeOf(failure));
  }

  public static boolean isTooManyConnections(FirnException failure) {
    return TOO_MANY_CONNECTIONS.contains(codeOf(failure));
  }

  /** Why a table cannot be read, if the failure of a statement on it concerns only that table. */
  public static Optional<String> tableProblem(MySqlSettings source, FirnException failure) {
    int code = codeOf(failure);
    if (Set.of(DATABASE_ACCESS_DENIED, TABLE_ACCESS_DENIED, COLUMN_ACCESS_DENIED).contains(code)) {
      return Optional.of(
          "The user \"%s\" may not read all its columns, or even see whether it exists. Leave it out under tables, or run: %s."
              .formatted(source.user(), grantSelect(source)));
    }
    if (TABLE_BROKEN.contains(code) && failure.getCause() instanceof SQLException cause) {
      return Optional.of(
          "MySQL cannot read it: %s. CHECK TABLE tells more.".formatted(serverMessage(cause)));
    }
    return isLockTimeout(failure) ? Optional.of(LOCKED) : Optional.empty();
  }

  /** Runs statements on one table. A failure that concerns only that table parks it. */
  public static <T> T forTable(MySqlSettings source, TableName table, Supplier<T> statements) {
    try {
      return statements.get();
    } catch (FirnException e) {
      throw new TableUnavailableException(table, tableProblem(source, e).orElseThrow(() -> e));
    }
  }

  private static int codeOf(FirnException failure) {
    return failure.getCause() instanceof SQLException cause ? cause.getErrorCode() : 0;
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
