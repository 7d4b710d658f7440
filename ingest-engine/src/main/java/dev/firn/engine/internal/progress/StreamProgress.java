package dev.firn.engine.internal.progress;

import dev.firn.engine.context.PipelineActivity;
import dev.firn.source.ChangeStream;
import dev.firn.source.SourcePosition;
import java.time.Duration;

/** Tells the pipeline's activity how far a stream has read, also inside a large transaction. */
public final class StreamProgress {
  /** Asking a stream for its position may make objects, which is too much for each transaction. */
  private static final long INTERVAL_NANOS = Duration.ofMillis(100).toNanos();

  private final PipelineActivity activity;
  private final ChangeStream stream;
  private long reportedAt = System.nanoTime();
  private long changes;
  private SourcePosition position = SourcePosition.NONE;

  public StreamProgress(PipelineActivity activity, ChangeStream stream) {
    this.activity = activity;
    this.stream = stream;
  }

  /** Advances the stream. A stream that merely returns, with nothing new, is no progress. */
  public ChangeStream.ReadState advance(Duration wait) {
    ChangeStream.ReadState state = stream.advance(wait);
    long now = System.nanoTime();
    if (now - reportedAt >= INTERVAL_NANOS || state == ChangeStream.ReadState.AT_LIMIT) {
      reportedAt = now;
      activity.health().polled();
      if (stream.changeCount() > changes) {
        activity.addChangesRead(stream.changeCount() - changes);
        changes = stream.changeCount();
      } else if (state == ChangeStream.ReadState.BETWEEN_TRANSACTIONS) {
        SourcePosition before = position;
        position = stream.position();
        if (!position.equals(before)) {
          activity.health().progressed();
        }
      }
    }
    return state;
  }
}
