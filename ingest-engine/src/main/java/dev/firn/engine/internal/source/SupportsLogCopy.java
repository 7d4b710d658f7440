package dev.firn.engine.internal.source;

/**
 * A {@link Source} that needs a way of its own to read its log beside a running pipeline, as {@code
 * firn verify} does. Any other source gets a second {@link Source#stream} from the start of its
 * log, which is never acknowledged.
 */
public interface SupportsLogCopy {
  /** A copy of the log, which must exist. It is called before {@link Source#snapshot}. */
  LogCopy copyLog();
}
