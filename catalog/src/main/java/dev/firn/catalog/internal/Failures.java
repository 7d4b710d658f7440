package dev.firn.catalog.internal;

import dev.firn.catalog.FirnException;
import java.io.UncheckedIOException;
import java.net.UnknownHostException;
import java.nio.file.FileSystemException;
import java.util.Objects;
import java.util.Optional;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.apache.iceberg.exceptions.AlreadyExistsException;
import org.apache.iceberg.exceptions.CommitFailedException;
import org.apache.iceberg.exceptions.CommitStateUnknownException;
import org.apache.iceberg.exceptions.NamespaceNotEmptyException;
import org.apache.iceberg.exceptions.NoSuchNamespaceException;
import org.apache.iceberg.exceptions.NoSuchTableException;
import org.apache.iceberg.exceptions.NotFoundException;
import org.apache.iceberg.exceptions.ServiceUnavailableException;
import org.apache.iceberg.jdbc.UncheckedInterruptedException;
import org.apache.iceberg.jdbc.UncheckedSQLException;

/** Words for failures that come from libraries. */
public final class Failures {
  private Failures() {}

  /** The innermost cause on one line, which is where libraries put what really happened. */
  public static String describe(Throwable failure) {
    return describe(failure, UnaryOperator.identity());
  }

  static String describe(Throwable failure, UnaryOperator<String> censor) {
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
    return censor.apply(message).strip().replaceAll("\\s+", " ").replaceAll("\\.$", "");
  }

  /** What Firn has said about a failure before a library wrapped it. */
  public static Optional<FirnException> explanation(Throwable failure) {
    return causes(failure)
        .filter(FirnException.class::isInstance)
        .map(FirnException.class::cast)
        .findFirst();
  }

  /**
   * Gives the failure of a catalog or of files the form that commands can act on, and returns any
   * other as it is.
   *
   * @param subject starts the message, such as "The lake in …"
   */
  public static RuntimeException ofLake(String subject, RuntimeException failure) {
    if (!(failure instanceof UncheckedIOException
        || failure instanceof UncheckedSQLException
        || failure instanceof ServiceUnavailableException
        || failure instanceof UncheckedInterruptedException
        || isAnswer(failure))) {
      return failure;
    }
    return explanation(failure)
        .orElseGet(
            () ->
                new FirnException.OutsideFailure(
                    "%s failed: %s. Nothing is lost; try again."
                        .formatted(subject, describe(failure)),
                    failure));
  }

  /** Whether a catalog has said something by this that its callers act on. */
  public static boolean isAnswer(Throwable failure) {
    return failure instanceof NoSuchTableException
        || failure instanceof NoSuchNamespaceException
        || failure instanceof NamespaceNotEmptyException
        || failure instanceof NotFoundException
        || failure instanceof AlreadyExistsException
        || failure instanceof CommitFailedException
        || failure instanceof CommitStateUnknownException;
  }

  static Stream<Throwable> causes(Throwable failure) {
    return Stream.iterate(failure, Objects::nonNull, Throwable::getCause);
  }
}
