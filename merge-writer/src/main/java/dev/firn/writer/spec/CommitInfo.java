package dev.firn.writer.spec;

import java.util.Map;

/**
 * What a commit says about itself.
 *
 * @param position the source position that the table reflects afterwards
 * @param state whatever else the pipeline needs in order to resume
 * @param summary more entries for the snapshot's summary
 * @param properties table properties to set along with it
 */
public record CommitInfo(
    Kind kind,
    String position,
    String state,
    Map<String, String> summary,
    Map<String, String> properties) {
  public CommitInfo(Kind kind, String position, String state) {
    this(kind, position, state, Map.of(), Map.of());
  }

  public CommitInfo with(Map<String, String> newSummary, Map<String, String> newProperties) {
    return new CommitInfo(kind, position, state, newSummary, newProperties);
  }

  /** Where the snapshot's rows came from. */
  public enum Kind {
    COPY,
    CHANGES
  }
}
