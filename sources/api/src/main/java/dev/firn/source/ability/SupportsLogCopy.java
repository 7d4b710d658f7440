package dev.firn.source.ability;

/**
 * A {@code Source} that needs a way of its own to read its log beside a running pipeline, as {@code
 * firn verify} does. Any other source gets a second {@code Source#openStream} from the start of its
 * log, which is never acknowledged.
 */
public interface SupportsLogCopy {
  /** A copy of the log, which must exist. It is called before {@code Source#openSnapshot}. */
  LogCopy copyLog();
}
