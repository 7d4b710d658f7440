package dev.firn.source;

/** What a source needs besides a position in order to resume. It is stored with a checkpoint. */
public record SourceNote(String text) {
  public static final SourceNote NONE = new SourceNote("");
}
