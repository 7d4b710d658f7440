package dev.firn.postgres.internal.connection;

import dev.firn.catalog.FirnException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.postgresql.util.PSQLException;

/** Tells the errors apart with which the server refuses one statement, and stays usable. */
public final class StatementErrors {
  private StatementErrors() {}

  /** The SQLSTATE, or empty if the connection was lost or the server is going down. */
  public static String stateOf(FirnException failure) {
    String state =
        failure.getCause() instanceof PSQLException cause && cause.getServerErrorMessage() != null
            ? Objects.requireNonNullElse(cause.getSQLState(), "")
            : "";
    return state.startsWith("57P") ? "" : state;
  }

  public static boolean isLockTimeout(FirnException failure) {
    return stateOf(failure).equals("55P03");
  }

  public static boolean isEncodingError(FirnException failure) {
    return stateOf(failure).matches("22021|22P05");
  }

  /**
   * Whether the server has failed to encode a change of its log, and would fail there again: at one
   * of its own limits, for a type without the form that was asked for, or with an internal error.
   */
  public static boolean isUndecodable(@Nullable Throwable failure) {
    return failure instanceof PSQLException error
        && error.getServerErrorMessage() != null
        && String.valueOf(error.getSQLState()).matches("54000|42883|XX000")
        && String.valueOf(error.getServerErrorMessage().getWhere()).contains("pgoutput");
  }

  /** Whether a schema, table or column that the statement names does not exist. */
  public static boolean isUnknownName(FirnException failure) {
    return stateOf(failure).matches("3F000|42P01|42703");
  }

  /** The server's message if errors of its kind quote no value, and else only its SQLSTATE. */
  public static String describe(FirnException failure) {
    String state = stateOf(failure);
    if (state.matches("(08|40|42|53|54|55|57|58).*")
        && failure.getCause() instanceof PSQLException cause
        && cause.getServerErrorMessage() != null) {
      return String.valueOf(cause.getServerErrorMessage().getMessage());
    }
    return "SQLSTATE %s, whose message is in the server's log".formatted(state);
  }
}
