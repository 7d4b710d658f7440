package dev.firn.catalog.failure;

import dev.firn.catalog.FirnException;
import java.io.UncheckedIOException;
import java.net.UnknownHostException;
import java.nio.file.FileSystemException;
import java.util.Optional;
import java.util.function.UnaryOperator;
import org.apache.iceberg.exceptions.AlreadyExistsException;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.apache.iceberg.exceptions.CommitStateUnknownException;
import org.apache.iceberg.exceptions.NamespaceNotEmptyException;
import org.apache.iceberg.exceptions.NoSuchNamespaceException;
import org.apache.iceberg.exceptions.NoSuchTableException;
import org.apache.iceberg.exceptions.NotFoundException;
import org.apache.iceberg.exceptions.RESTException;
import org.apache.iceberg.exceptions.ServiceFailureException;
import org.apache.iceberg.exceptions.ServiceUnavailableException;
import org.apache.iceberg.jdbc.UncheckedInterruptedException;
import org.apache.iceberg.jdbc.UncheckedSQLException;
import software.amazon.awssdk.core.exception.SdkServiceException;

/** Describes and classifies the exceptions that libraries throw. */
public final class Failures {
  private Failures() {}

  /** The innermost cause on one line, which is where libraries put what really happened. */
  public static String describe(Throwable failure) {
    return describe(failure, UnaryOperator.identity());
  }

  /** The same, with the message passed through a function that removes secrets. */
  public static String describe(Throwable failure, UnaryOperator<String> redactor) {
    Throwable root = failure;
    while (root.getCause() != null && !(root instanceof FirnException)) {
      root = root.getCause();
    }
    String message = root.getMessage();
    if (message == null
        || root instanceof FileSystemException
        || root instanceof UnknownHostException
        || root instanceof ClassNotFoundException) {
      // These carry only a name; the class is the reason.
      message = root.getClass().getSimpleName() + (message == null ? "" : " " + message);
    }
    return redactor.apply(message).strip().replaceAll("\\s+", " ").replaceAll("\\.$", "");
  }

  /** The first {@link FirnException} in the chain of causes, which a library may have wrapped. */
  public static Optional<FirnException> findFirnException(Throwable failure) {
    for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
      if (cause instanceof FirnException explained) {
        return Optional.of(explained);
      }
    }
    return Optional.empty();
  }

  /**
   * Turns a failure of the catalog or of storage into a {@link FirnException}. Any other failure is
   * returned as it is.
   *
   * @param subject starts the message, such as "The lake in …"
   */
  public static RuntimeException translateLakeFailure(String subject, RuntimeException failure) {
    if (!(failure instanceof UncheckedIOException
        || failure instanceof UncheckedSQLException
        || failure instanceof ServiceUnavailableException
        || failure instanceof UncheckedInterruptedException
        || isCatalogResponse(failure))) {
      return failure;
    }
    String message =
        "%s failed: %s. Nothing is lost; try again.".formatted(subject, describe(failure));
    return findFirnException(failure)
        .orElseGet(() -> new FirnException.OutsideFailure(message, failure));
  }

  /**
   * Whether the exception is one of a catalog's regular responses, such as a missing table or a
   * lost commit, which callers catch by type.
   */
  public static boolean isCatalogResponse(Throwable failure) {
    return failure instanceof NoSuchTableException
        || failure instanceof NoSuchNamespaceException
        || failure instanceof NamespaceNotEmptyException
        || failure instanceof NotFoundException
        || failure instanceof AlreadyExistsException
        || failure instanceof CommitFailedException
        || failure instanceof CommitStateUnknownException;
  }

  /**
   * Whether a catalog or a store has answered with a status of 500 or above. Unlike a lost
   * connection, that can be so for one table alone.
   */
  public static boolean isServerError(Throwable failure) {
    for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
      if (cause instanceof ServerErrorException
          || cause instanceof ServiceFailureException
          || (cause instanceof RESTException && isRestServerError(cause))
          || (cause.getClass().getName().startsWith("software.amazon.")
              && AwsAnswers.isServerError(cause))) {
        return true;
      }
    }
    return false;
  }

  private static boolean isRestServerError(Throwable cause) {
    return String.valueOf(cause.getMessage())
        .matches("(?s)Service unavailable: .*|Unable to process \\(code: 5\\d\\d,.*");
  }

  /** Loaded only where the AWS SDK has thrown, as an application may leave that out. */
  private static final class AwsAnswers {
    static boolean isServerError(Throwable cause) {
      return cause instanceof SdkServiceException answer && answer.statusCode() >= 500;
    }
  }
}
