package dev.firn.writer.internal;

/**
 * What a commit says about itself.
 *
 * @param position the source position that the table reflects afterwards
 * @param state whatever else the pipeline needs in order to resume
 */
public record Commit(Kind kind, String position, String state) {
  /** Where the snapshot's rows came from. */
  public enum Kind {
    COPY,
    CHANGES
  }
}
