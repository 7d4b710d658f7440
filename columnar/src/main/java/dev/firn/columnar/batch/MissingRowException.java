package dev.firn.columnar.batch;

/**
 * A change needs an old row that the table does not have, so the table has drifted from its source.
 * Nothing was committed. Copying the table again mends it.
 */
public final class MissingRowException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  public MissingRowException(String message) {
    super(message);
  }
}
