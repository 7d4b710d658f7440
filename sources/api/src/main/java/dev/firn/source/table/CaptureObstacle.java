package dev.firn.source.table;

/**
 * Why a source's log does not have a table's changes. Its {@code toString} is the text that users
 * see after "because".
 *
 * @param cause such as "it is unlogged"
 * @param remedy such as "run: ALTER TABLE …", or empty if there is none
 */
public record CaptureObstacle(String cause, String remedy) {
  public CaptureObstacle(String cause) {
    this(cause, "");
  }

  @Override
  public String toString() {
    return remedy.isEmpty() ? cause : cause + ". To have it followed, " + remedy;
  }
}
