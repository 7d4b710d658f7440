package dev.firn.servers.process;

/** A local server could not be found, started or set up. The message is fit to show a person. */
public final class LocalServerException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  public LocalServerException(String message) {
    super(message);
  }

  public LocalServerException(String message, Throwable cause) {
    super(message + ": " + cause.getMessage(), cause);
  }

  public static LocalServerException interrupted(InterruptedException cause) {
    Thread.currentThread().interrupt();
    var failure = new LocalServerException("Interrupted while waiting for a local server");
    failure.initCause(cause);
    return failure;
  }
}
