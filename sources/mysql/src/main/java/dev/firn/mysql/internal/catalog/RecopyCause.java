package dev.firn.mysql.internal.catalog;

/**
 * Why a table must be copied again.
 *
 * @param text for the user
 * @param cascade whether a change to a foreign key's parent caused it, which is likely to happen
 *     again
 */
public record RecopyCause(String text, boolean cascade) {
  public RecopyCause(String text) {
    this(text, false);
  }
}
