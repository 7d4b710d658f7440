package dev.firn.catalog.internal.client;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.failure.Failures;
import dev.firn.catalog.failure.ServerErrorException;
import java.sql.SQLException;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import org.apache.iceberg.exceptions.BadRequestException;
import org.apache.iceberg.exceptions.ForbiddenException;
import org.apache.iceberg.exceptions.NoSuchWarehouseException;
import org.apache.iceberg.exceptions.NotAuthorizedException;
import org.apache.iceberg.exceptions.RESTException;
import org.apache.iceberg.exceptions.ValidationException;
import org.jspecify.annotations.Nullable;
import software.amazon.awssdk.awscore.exception.AwsServiceException;

/**
 * Translates the failure of a catalog's or an object store's client into a {@link FirnException}:
 * an outage to wait out, or a setting to change.
 */
public final class ClientFailureTranslator {
  private static final String CHECK_CREDENTIALS =
      "Check the credentials under lake.catalog, and what they are allowed to do.";
  private static final String CHECK_SETTINGS = "Check lake.catalog.";
  private static final String ADD_JARS =
      "Put its jar, and those that it needs, in Firn's folder ext or in the one that FIRN_JARS"
          + " names.";
  private static final Set<String> AWS_ACCESS_ERRORS =
      Set.of(
          "AccessDeniedException",
          "UnrecognizedClientException",
          "InvalidSignatureException",
          "InvalidToken");

  /** Refused logins and privileges, a missing database, a missing schema. */
  private static final Pattern SQL_ACCESS_STATES = Pattern.compile("28...|42501|3D000|3F000|08004");

  private final SecretRedactor secrets;

  public ClientFailureTranslator(Map<String, String> properties) {
    secrets = new SecretRedactor(properties);
  }

  /**
   * Translates a failure. The result holds no secret.
   *
   * @param subject starts the message, such as "The catalog at …"
   */
  public FirnException translate(String subject, Throwable failure) {
    Optional<FirnException> explained = Failures.findFirnException(failure);
    if (explained.isPresent()) {
      return explained.get();
    }
    for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
      String remedy = remedy(cause);
      if (remedy != null) {
        return new FirnException.BadSettings(
            "%s cannot be used: %s. %s".formatted(subject, describe(failure), remedy),
            secrets.redact(failure));
      }
    }
    return outage(subject, failure);
  }

  /** Reports a failure as one that a retry may mend, whatever its cause. */
  public FirnException outage(String subject, Throwable failure) {
    Throwable cause = secrets.redact(failure);
    return new FirnException.OutsideFailure(
        "%s failed: %s. Nothing is lost; try again.".formatted(subject, describe(failure)),
        Failures.isServerError(failure) ? new ServerErrorException(cause) : cause);
  }

  private String describe(Throwable failure) {
    return Failures.describe(failure, secrets::redact)
        .replaceFirst(
            ".*(?:ClassNotFoundException|NoClassDefFoundError):? ([\\w.$/]+).*",
            "the class $1 is missing");
  }

  /** What the user should change, or null if this cause does not point to a setting. */
  private static @Nullable String remedy(Throwable cause) {
    String message = String.valueOf(cause.getMessage());
    if (cause instanceof NotAuthorizedException || cause instanceof ForbiddenException) {
      return CHECK_CREDENTIALS;
    }
    // Replies that Iceberg has no type for: from an OAuth server, or from something that is no
    // catalog.
    if (cause instanceof RESTException
        && message.matches("(?s)Unable to process \\(code: 40[0-5],.*")) {
      return message.contains("code: 401") ? CHECK_CREDENTIALS : CHECK_SETTINGS;
    }
    if (cause instanceof SQLException sql) {
      if (message.startsWith("No suitable driver")) {
        return "The JDBC driver is missing. " + ADD_JARS;
      }
      return SQL_ACCESS_STATES.matcher(String.valueOf(sql.getSQLState())).matches()
          ? CHECK_CREDENTIALS
          : null;
    }
    if (cause instanceof LinkageError
        || cause instanceof ClassNotFoundException
        || cause instanceof NoSuchMethodException) {
      return "Check the class's name. " + ADD_JARS;
    }
    // The class is checked by name, so that the AWS SDK is loaded only where it has thrown. An
    // application that does not use AWS may leave it out.
    if (cause.getClass().getName().startsWith("software.amazon.")) {
      return AwsRemedies.remedy(cause, message);
    }
    boolean mistake =
        cause instanceof IllegalArgumentException
            || cause instanceof ValidationException
            || cause instanceof BadRequestException
            || cause instanceof NoSuchWarehouseException
            || cause instanceof UnsupportedOperationException;
    if (mistake && cause.getCause() instanceof NoSuchMethodException missing) {
      return remedy(missing);
    }
    return mistake ? CHECK_SETTINGS : null;
  }

  private static final class AwsRemedies {
    static @Nullable String remedy(Throwable cause, String message) {
      if (message.contains("Unable to load region")) {
        return "Set lake.catalog.client.region, or AWS_REGION.";
      }
      if (message.contains("Unable to load credentials")) {
        return "Give Firn a role, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.";
      }
      if (!(cause instanceof AwsServiceException answer) || answer.awsErrorDetails() == null) {
        return null;
      }
      String code = String.valueOf(answer.awsErrorDetails().errorCode());
      if (code.equals("NoSuchBucket")) {
        return "Create the bucket, or correct lake.catalog.warehouse.";
      }
      if (answer.statusCode() == 301 || code.equals("AuthorizationHeaderMalformed")) {
        return "Set lake.catalog.client.region to the bucket's region.";
      }
      boolean refused =
          answer.statusCode() == 401
              || answer.statusCode() == 403
              || AWS_ACCESS_ERRORS.contains(code);
      // Expired credentials are no mistake: the next run fetches new ones.
      return refused && !code.startsWith("Expired") ? CHECK_CREDENTIALS : null;
    }
  }
}
