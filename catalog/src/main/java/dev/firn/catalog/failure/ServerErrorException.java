package dev.firn.catalog.failure;

/**
 * Marks a failure as an answer of 500 or above from a catalog or a store. The client's own
 * exception may hold a secret, so it is not kept.
 */
public final class ServerErrorException extends Exception {
  private static final long serialVersionUID = 1L;

  public ServerErrorException(Throwable redacted) {
    super(redacted);
  }
}
